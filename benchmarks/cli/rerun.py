"""`rerun`: repeats the trial that a record describes."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from benchmarks.api.folders import result_folders
from benchmarks.api.recorded_run import dataset_of, method_of, run_of, suite_of
from benchmarks.api.run import SuiteRun
from benchmarks.cli import options
from benchmarks.cli.options import console, exit_unless
from benchmarks.datasets.catalogue import find_dataset
from benchmarks.engine.reuse import Choices
from benchmarks.reporting.differences import condition_differences, score_differences
from benchmarks.reporting.records import read_record
from benchmarks.suites.registry import find_suite
from benchmarks.suites.run_spec import Execution
from methods.errors import InputError

PlugIn = Annotated[str | None, Option(help="Needed for a plug-in, since records run no code.")]


def rerun(
    record: Annotated[Path, Argument(help="A file in a results folder's records/.")],
    method: PlugIn = None,
    suite: PlugIn = None,
    dataset: Annotated[str | None, Option(help="Needed if your data has moved.")] = None,
    data_root: options.DataRoot = Path("data"),
    out: options.Out = options.DEFAULT_OUT / "rerun",
    cache: options.Cache = None,
    cluster: options.Cluster = None,
    in_process: options.InProcess = False,
    reuse: options.Reuse = "",
    redo: options.Redo = "",
    dry_run: options.DryRun = False,
) -> None:
    """Repeat a trial with its record's settings, and say what differs."""
    if not record.expanduser().is_file():
        raise InputError(f"{record} is no file. Name one in a results folder's records/.")
    then = read_record(record.expanduser())
    run = run_of(
        then,
        find_suite(suite) if suite else suite_of(then),
        method or method_of(then),
        find_dataset(dataset) if dataset else dataset_of(then),
        Execution(cluster, in_process, Choices.parse(reuse, redo), dry_run),
    )
    again = SuiteRun(run, result_folders(data_root, out, cache, [run]), console)
    exit_unless(again.carry_out())
    if dry_run:
        return
    now = again.runner.records[again.trials[-1]]
    if not again.preflight.stages:
        console.print("\nAll of it was in the cache, so nothing was computed. Name a new --out.")
    sections = {"scores": score_differences, "conditions": condition_differences}
    for name, differences in sections.items():
        lines = "".join(f"\n  {line}" for line in differences(then, now))
        console.print(f"\nThe {name} differ:{lines}" if lines else f"\nThe {name} are the same.")
