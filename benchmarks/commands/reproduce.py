"""`reproduce`: the runs behind one of the paper's tables."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rich.console import Console

from benchmarks.commands.folders import result_folders
from benchmarks.commands.setup import Setup, default_profile
from benchmarks.config.load import find_profile, load_config
from benchmarks.datasets.catalogue import DATASETS, DatasetEntry, find_dataset
from benchmarks.graph.choices import Choices
from benchmarks.paper.layouts import Layout, find_layout
from benchmarks.suites.catalogue import SUITES
from methods import registry

OFFLINE = ("smoke", "mini")


def ablations(
    profile: str | None, dataset: DatasetEntry, cluster: str | None, console: Console
) -> list[str]:
    """Table 6's methods, but for those that the profile leaves out."""
    left_out = load_config(
        default_profile(profile, dataset, cluster), dataset, SUITES["ablation"]
    ).left_out
    methods = find_layout("table6").methods
    for method in filter(left_out.__contains__, methods):
        console.print(f"Left out: {method}: {left_out[method]}.")
    return [method for method in methods if method not in left_out]


def setups_for(
    layout: Layout,
    *,
    profile: str,
    datasets: Sequence[str],
    more_methods: Sequence[str],
    seeds: str,
    file: Path | None,
    assignments: Sequence[str],
) -> tuple[list[Setup], list[str]]:
    """One for each dataset, and notes on what is left out."""
    profile, setups, notes = find_profile(profile), [], []
    own = [name for name in layout.datasets if name in DATASETS]
    for name in datasets or (own if own and profile not in OFFLINE else ["aviary"]):
        dataset = find_dataset(name)
        suite = SUITES[layout.suite_for(dataset.name)]
        config = load_config(profile, dataset, suite)
        wanted = dict.fromkeys(method.partition("+")[0] for method in layout.methods)
        outside = {
            m: f"give its images as --methods pool:FOLDER/{m.removeprefix(registry.POOL)}"
            for m in wanted
            if m.startswith(registry.POOL)
        }
        left_out = {
            method: why for method, why in (config.left_out | outside).items() if method in wanted
        }
        notes += [f"Left out: {method}: {why}." for method, why in left_out.items()]
        has_all = all(backbone in config.backbones for backbone in layout.backbones)
        setups.append(
            Setup.check(
                suite=suite,
                methods=[*suite.always, *(m for m in wanted if m not in left_out), *more_methods],
                rebalancers=[second for m in layout.methods if (second := m.partition("+")[2])],
                backbones=layout.backbones
                if has_all and profile != "cpu" and suite.name != "vlm"
                else (),
                dataset=dataset,
                profile=profile,
                seeds=seeds,
                file=file,
                assignments=assignments,
            )
        )
    return setups, list(dict.fromkeys(notes))


def run_grid(
    setups: Sequence[Setup],
    *,
    data_root: Path,
    out: Path,
    cache: Path | None,
    cluster: str | None,
    choices: Choices,
    console: Console,
) -> bool:
    """Whether every trial succeeded."""
    out, cache = result_folders(out, cache, (setup.dataset.source for setup in setups))

    from benchmarks.commands.run import SuiteRun, run_all

    # All are planned first, so that a missing file shows now and not in a week.
    runs = [
        SuiteRun(own, data_root=data_root, out=out, cache=cache, dry_run=False, console=console)
        for own in (replace(setup, cluster=cluster, choices=choices) for setup in setups)
    ]
    return run_all(runs)
