"""`tune`: searches each method's settings."""

from pathlib import Path
from typing import Annotated

from typer import Option

from benchmarks.api.folders import result_folders
from benchmarks.api.tune import TuneRun
from benchmarks.cli import options
from benchmarks.cli.options import console, exit_unless, parse_seeds
from benchmarks.datasets.catalogue import find_dataset
from benchmarks.engine.reuse import Choices
from benchmarks.suites.registry import find_suite
from benchmarks.suites.run_spec import Execution, RunSpec
from methods.errors import comma_separated


def tune(
    suite: options.SuiteName,
    methods: options.Methods = "",
    tries: Annotated[
        int, Option(min=1, max=1000, help="For each method. The first is the profile's settings.")
    ] = 8,
    classifier: Annotated[
        bool, Option("--classifier", help="First tune the classifier's recipe, by vanilla alone.")
    ] = False,
    dataset: options.DatasetName = "aviary",
    data_root: options.DataRoot = Path("data"),
    profile: options.Profile = None,
    backbone: options.Backbones = None,
    seeds: options.Seeds = "7,8",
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
) -> None:
    """Search each method's settings on validation data, and write OUT/tuned.toml for --config."""
    spec = RunSpec.check(
        suite=find_suite(suite),
        methods=comma_separated(methods),
        rebalancers=comma_separated(rebalance),
        backbones=comma_separated(backbone),
        dataset=find_dataset(dataset),
        profile=profile,
        seeds=parse_seeds(seeds),
        file=file,
        assignments=options.given_settings(assignments, meta_class),
        execution=Execution(cluster, in_process, Choices.parse(reuse, redo), dry_run),
    )
    folders = result_folders(data_root, out, cache, [spec])
    exit_unless(TuneRun(spec, folders, console, tries=tries, classifier=classifier).carry_out())
