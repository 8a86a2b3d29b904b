"""Specifies the runs behind one of the paper's tables, or behind some of its cells."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.datasets.catalogue import DATASETS, find_dataset
from benchmarks.reporting.paper_layouts import PaperLayout
from benchmarks.suites.config import Assignment, load_config
from benchmarks.suites.registry import SUITES
from benchmarks.suites.run_spec import Execution, RunSpec
from benchmarks.suites.settings import Config
from methods import registry
from methods.errors import choose

OFFLINE = ("smoke", "mini")


class TableRuns(NamedTuple):
    runs: list[RunSpec]
    notes: list[str]
    """The methods that are left out, and why."""


def runs_of_table(
    layout: PaperLayout,
    profile: str,
    seeds: Sequence[int],
    *,
    datasets: Sequence[str] = (),
    more_methods: Sequence[str] = (),
    only: Sequence[str] = (),
    file: Path | None = None,
    assignments: Sequence[Assignment] = (),
    execution: Execution | None = None,
) -> TableRuns:
    """`only` names some of the table's methods, backbones and datasets. Other axes stay whole."""
    whole, layout = layout, _narrowed(layout, only)
    in_paper = [name for name in layout.datasets if name in DATASETS and profile not in OFFLINE]
    runs, notes = [], dict[str, str]()
    for entry in map(find_dataset, datasets or in_paper or ["aviary"]):
        suite = SUITES[layout.suite_for(entry.name)]
        config = load_config(profile, entry, suite)
        wanted, left_out = _methods_of(layout, config)
        notes |= left_out
        always = suite.always if layout.methods == whole.methods or not wanted else ()
        has_backbones = profile != "cpu" and config.backbones.keys() >= set(layout.backbones)
        run = RunSpec.check(
            suite=suite,
            methods=[*always, *wanted, *more_methods],
            rebalancers=[second for m in layout.methods if (second := m.partition("+")[2])],
            backbones=layout.backbones if has_backbones else (),
            dataset=entry,
            profile=profile,
            seeds=seeds,
            file=file,
            assignments=assignments,
            execution=execution,
        )
        runs.append(run)
    return TableRuns(runs, [f"Left out: {method}: {why}." for method, why in notes.items()])


def _narrowed(layout: PaperLayout, names: Sequence[str]) -> PaperLayout:
    axes = {"methods": layout.methods, "backbones": layout.backbones, "datasets": layout.datasets}
    known = [name for axis in axes.values() for name in axis]
    chosen = {choose("method, backbone or dataset of this table", name, known) for name in names}
    kept = {axis: [n for n in every if n in chosen] or every for axis, every in axes.items()}
    return layout.model_copy(update=kept)


def _methods_of(layout: PaperLayout, config: Config) -> tuple[list[str], dict[str, str]]:
    """The table's methods that can be run, and the others with the reasons."""
    wanted, left_out = [], {}
    for method in dict.fromkeys(row.partition("+")[0] for row in layout.methods):
        if method.startswith(registry.POOL):
            folder = method.removeprefix(registry.POOL)
            left_out[method] = f"give its images as --methods pool:FOLDER/{folder}"
        elif method in config.left_out:
            left_out[method] = config.left_out[method]
        else:
            wanted.append(method)
    return wanted, left_out
