"""`reproduce`: the runs behind one of the paper's tables."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from benchmarks.api.folders import result_folders
from benchmarks.api.results import render_results
from benchmarks.api.run import SuiteRun, run_all
from benchmarks.cli import options
from benchmarks.cli.options import console, exit_unless, parse_seeds
from benchmarks.datasets.catalogue import DATASETS, find_dataset
from benchmarks.engine.reuse import Choices
from benchmarks.reporting.formats import terminal
from benchmarks.reporting.outline import outline
from benchmarks.reporting.paper_layouts import PaperLayout, find_layout
from benchmarks.suites.config import find_profile, load_config
from benchmarks.suites.registry import SUITES
from benchmarks.suites.run_spec import Execution, RunSpec
from benchmarks.suites.settings import Config
from methods import registry
from methods.errors import comma_separated

OFFLINE = ("smoke", "mini")


def reproduce(
    table: Annotated[str, Argument(help="table1 to table13, figure2 or figure4.")],
    profile: Annotated[str, Option(help="Models and budgets.")] = "paper",
    dataset: Annotated[
        str | None,
        Option(metavar="A,B", help="[default: the table's; the aviary in smoke and mini]"),
    ] = None,
    data_root: options.DataRoot = Path("data"),
    methods: Annotated[str, Option(metavar="A,B", help="Methods to add, such as pools.")] = "",
    seeds: options.Seeds = "0,1,2",
    assignments: options.Assignments = None,
    file: options.ConfigFile = None,
    out: options.Out = options.DEFAULT_OUT,
    cache: options.Cache = None,
    cluster: options.Cluster = None,
    reuse: options.Reuse = "",
    redo: options.Redo = "",
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the grid, its needs and its work.")
    ] = False,
) -> None:
    """Run the grid behind one of the paper's tables, and print ours in its shape."""
    layout, profile = find_layout(table), find_profile(profile)
    in_paper = [name for name in layout.datasets if name in DATASETS and profile not in OFFLINE]
    runs, notes = [], dict[str, str]()
    for entry in map(find_dataset, comma_separated(dataset) or in_paper or ["aviary"]):
        suite = SUITES[layout.suite_for(entry.name)]
        config = load_config(profile, entry, suite)
        wanted, left_out = _methods_of(layout, config)
        notes |= left_out
        has_backbones = profile != "cpu" and config.backbones.keys() >= set(layout.backbones)
        run = RunSpec.check(
            suite=suite,
            methods=[*suite.always, *wanted, *comma_separated(methods)],
            rebalancers=[second for m in layout.methods if (second := m.partition("+")[2])],
            backbones=layout.backbones if has_backbones else (),
            dataset=entry,
            profile=profile,
            seeds=parse_seeds(seeds),
            file=file,
            assignments=assignments or [],
            execution=Execution(cluster, choices=Choices.parse(reuse, redo)),
        )
        runs.append(run)
    reasons = [f"Left out: {method}: {why}." for method, why in notes.items()]
    print(terminal([outline(layout, runs, data_root.expanduser(), reasons)]))
    if dry_run:
        return
    folders = result_folders(data_root, out, cache, runs)
    # All are planned first, so that a missing file shows now and not in a week.
    succeeded = run_all([SuiteRun(run, folders, console) for run in runs])
    print("\n" + render_results(folders.out, "terminal", [table]), end="")
    exit_unless(succeeded)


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
