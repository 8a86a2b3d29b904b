"""`run`: one suite, from its plan to its table."""

from pathlib import Path
from typing import Annotated

from typer import Option

from benchmarks.api.folders import result_folders
from benchmarks.api.suite_runs import carry_out, specify_runs
from benchmarks.cli import options
from benchmarks.cli.options import console, exit_unless, parse_numbers, parse_seeds
from benchmarks.engine.reuse import Choices
from benchmarks.suites.run_spec import Execution
from methods.errors import comma_separated


def run(
    suite: options.SuiteName,
    methods: options.Methods = "",
    dataset: Annotated[str, Option(metavar="A,B", help=options.DATASET_HELP)] = "aviary",
    shots: Annotated[str, Option(metavar="1,2,4", help="Images a class, in few-shot suites.")] = "",
    imbalance: Annotated[str, Option(metavar="100,50", help="The long tail's cuts.")] = "",
    data_root: options.DataRoot = Path("data"),
    profile: options.Profile = None,
    backbone: options.Backbones = None,
    seeds: options.Seeds = "0,1,2",
    rebalance: options.Rebalancers = None,
    meta_class: options.MetaClass = None,
    assignments: options.Assignments = None,
    file: options.ConfigFile = None,
    out: options.Out = options.DEFAULT_OUT,
    cache: options.Cache = None,
    cluster: options.Cluster = None,
    in_process: options.InProcess = False,
    reuse: options.Reuse = "",
    redo: options.Redo = "",
    dry_run: options.DryRun = False,
    show_settings: options.ShowSettings = False,
    download_only: options.DownloadOnly = False,
) -> None:
    """Run a suite and print its table. Vanilla is always included."""
    choices = Choices.parse(reuse, redo)
    # A folder's own name may hold a comma.
    is_one = "," not in dataset or Path(dataset).expanduser().exists()
    runs = specify_runs(
        suite,
        methods=comma_separated(methods),
        datasets=[dataset] if is_one else comma_separated(dataset) or [dataset],
        shots=parse_numbers(shots, int, "--shots"),
        imbalances=parse_numbers(imbalance, float, "--imbalance"),
        profile=profile,
        backbones=comma_separated(backbone),
        rebalancers=comma_separated(rebalance),
        seeds=parse_seeds(seeds),
        file=file,
        assignments=options.given_settings(assignments, meta_class),
        execution=Execution(cluster, in_process, choices, dry_run or show_settings, download_only),
        console=console,
    )
    for spec in runs if show_settings else ():
        console.print(spec.as_toml())
    exit_unless(carry_out(runs, result_folders(data_root, out, cache, runs), console)[0])
