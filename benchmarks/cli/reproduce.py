"""`reproduce`: the runs behind one of the paper's tables."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from benchmarks.api.folders import result_folders
from benchmarks.api.reproduce import runs_of_table
from benchmarks.api.results import render_results
from benchmarks.api.run import SuiteRun, run_all
from benchmarks.cli import options
from benchmarks.cli.options import console, exit_unless, parse_seeds
from benchmarks.engine.reuse import Choices
from benchmarks.reporting.formats import terminal
from benchmarks.reporting.outline import outline
from benchmarks.reporting.paper_layouts import find_layout
from benchmarks.reporting.rates import Rates
from benchmarks.suites.config import find_profile
from benchmarks.suites.run_spec import Execution
from methods.errors import comma_separated


def reproduce(
    table: Annotated[str, Argument(help="table1 to table13, figure2 or figure4.")],
    profile: Annotated[str, Option(help="Models and budgets.")] = "paper",
    dataset: Annotated[
        str | None,
        Option(metavar="A,B", help="[default: the table's; the aviary in smoke and mini]"),
    ] = None,
    data_root: options.DataRoot = Path("data"),
    methods: Annotated[str, Option(metavar="A,B", help="Methods to add, such as pools.")] = "",
    only: Annotated[
        str, Option(metavar="A,B", help="Only these of its methods, backbones and datasets.")
    ] = "",
    seeds: options.Seeds = "0,1,2",
    assignments: options.Assignments = None,
    file: options.ConfigFile = None,
    out: options.Out = options.DEFAULT_OUT,
    cache: options.Cache = None,
    cluster: options.Cluster = None,
    in_process: options.InProcess = False,
    reuse: options.Reuse = "",
    redo: options.Redo = "",
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the grid, its needs and its work.")
    ] = False,
    show_settings: options.ShowSettings = False,
    download_only: options.DownloadOnly = False,
) -> None:
    """Run the grid behind one of the paper's tables, and print ours in its shape."""
    layout, choices = find_layout(table), Choices.parse(reuse, redo)
    runs, notes = runs_of_table(
        layout,
        find_profile(profile),
        parse_seeds(seeds),
        datasets=comma_separated(dataset),
        more_methods=comma_separated(methods),
        only=comma_separated(only),
        file=file,
        assignments=assignments or [],
        execution=Execution(cluster, in_process, choices, download_only=download_only),
    )
    for run in runs if show_settings else ():
        print(run.as_toml())
    rates = Rates.read(cache or out / "cache")
    print(terminal([outline(layout, runs, data_root.expanduser(), notes, rates)]))
    if dry_run or show_settings:
        return
    folders = result_folders(data_root, out, cache, runs)
    # All are planned first, so that a missing file shows now and not in a week.
    planned = [SuiteRun(run, folders, console) for run in runs]
    if download_only:
        for suite_run in planned:
            suite_run.preflight.download()
        return
    succeeded = run_all(planned)
    print("\n" + render_results(folders.out, "terminal", [table]), end="")
    exit_unless(succeeded)
