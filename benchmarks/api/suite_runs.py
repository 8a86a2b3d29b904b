"""Specifies and runs a suite on each of some datasets, shot counts and imbalances."""

import os
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console

from benchmarks.api.folders import Folders, result_folders
from benchmarks.api.results import as_frame
from benchmarks.api.run import SuiteRun, run_all
from benchmarks.datasets.catalogue import find_dataset
from benchmarks.engine.reuse import Choices
from benchmarks.reporting.comparison import comparisons
from benchmarks.reporting.experiments import Experiment, experiments
from benchmarks.reporting.formats import terminal
from benchmarks.suites.config import Assignment, load_config
from benchmarks.suites.fewshot import FewShot
from benchmarks.suites.longtail import LongTail
from benchmarks.suites.registry import find_suite
from benchmarks.suites.run_spec import Execution, RunSpec, default_profile
from methods.errors import InputError, comma_separated

if TYPE_CHECKING:
    from pandas import DataFrame

Place = str | os.PathLike[str]


def specify_runs(
    suite: str,
    *,
    methods: Sequence[str],
    datasets: Sequence[str],
    shots: Sequence[int],
    imbalances: Sequence[float],
    profile: str | None,
    backbones: Sequence[str],
    rebalancers: Sequence[str],
    seeds: Sequence[int],
    file: Path | None,
    assignments: Sequence[Assignment],
    execution: Execution,
    console: Console,
) -> list[RunSpec]:
    """One run for each dataset, shot count and imbalance."""
    chosen, runs = find_suite(suite), []
    axes = {"fewshot.shots": shots, "longtail.imbalance": imbalances}
    values = [[(key, value) for value in dict.fromkeys(axis)] for key, axis in axes.items() if axis]
    for entry in map(find_dataset, dict.fromkeys(datasets)):
        named = list(methods)
        if chosen.default_methods and not named:
            config = load_config(default_profile(profile, entry, execution), entry, chosen)
            named = [method for method in chosen.default_methods if method not in config.left_out]
            for method in (method for method in chosen.default_methods if method not in named):
                console.print(f"Left out: {method}: {config.left_out[method]}.")
        for point in product(*values):
            run = RunSpec.check(
                suite=chosen,
                methods=[*chosen.always, *named],
                rebalancers=rebalancers,
                backbones=backbones,
                dataset=entry,
                profile=profile,
                seeds=seeds,
                file=file,
                assignments=[*assignments, *point],
                execution=execution,
            )
            if shots and not isinstance(run.protocol, FewShot):
                raise InputError(f"{chosen.name} has no shots. Use --suite fewshot or ood.")
            if imbalances and not isinstance(run.protocol, LongTail):
                raise InputError(f"{chosen.name} has no imbalance. Use --suite longtail.")
            runs.append(run.with_copies())
    return runs


def carry_out(
    runs: Sequence[RunSpec], folders: Folders, console: Console
) -> tuple[bool, list[Experiment]]:
    """Returns whether nothing failed, and the results. All are planned before any starts."""
    planned, execution = [SuiteRun(run, folders, console) for run in runs], runs[0].execution
    if execution.runs_nothing:
        return all([run.carry_out() for run in planned]), []  # noqa: C419 - each one must print
    for run in planned:
        run.show_plan()
    succeeded = run_all(planned)
    found = experiments([record for run in planned for record in run.runner.records.values()])
    for comparison in comparisons(found):
        console.print("\n" + terminal([comparison.table()]), end="")
    return succeeded, found


def run_suite(
    suite: str,
    methods: str | Sequence[str] = (),
    *,
    datasets: Place | Sequence[Place] = "aviary",
    shots: Sequence[int] = (),
    imbalances: Sequence[float] = (),
    seeds: Sequence[int] = (0, 1, 2),
    profile: str | None = None,
    backbones: str | Sequence[str] = (),
    rebalance: str | Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
    config: Place | None = None,
    data_root: Place = "data",
    out: Place = "runs",
    cache: Place | None = None,
    in_process: bool = False,
    reuse: str = "",
    redo: str = "",
) -> DataFrame:
    """Does what the `run` command does, and returns a row for each of its trials.

    `settings` has the keys that `--set` takes. A trial that failed has its cause under `error`.
    Progress and tables go to standard error. Bad input raises InputError before any work.
    """

    def names(given: str | Sequence[str]) -> Sequence[str]:
        return comma_separated(given) if isinstance(given, str) else given

    if not seeds or min(seeds) < 0:
        raise InputError("Give at least one seed, and none below 0.")
    places = [datasets] if isinstance(datasets, str | os.PathLike) else datasets
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    runs = specify_runs(
        suite,
        methods=names(methods),
        datasets=[os.fspath(place) for place in places] or ["aviary"],
        shots=shots,
        imbalances=imbalances,
        profile=profile,
        backbones=names(backbones),
        rebalancers=names(rebalance),
        seeds=list(dict.fromkeys(seeds)),
        file=Path(config) if config else None,
        assignments=list((settings or {}).items()),
        execution=Execution(in_process=in_process, choices=Choices.parse(reuse, redo)),
        console=console,
    )
    folders = result_folders(Path(data_root), Path(out), Path(cache) if cache else None, runs)
    return as_frame(carry_out(runs, folders, console)[1])
