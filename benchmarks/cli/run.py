"""`run`: one suite, from its plan to its table."""

from pathlib import Path

from benchmarks.api.folders import result_folders
from benchmarks.api.run import SuiteRun
from benchmarks.cli import options
from benchmarks.cli.options import console, exit_unless, parse_seeds
from benchmarks.datasets.catalogue import find_dataset
from benchmarks.engine.reuse import Choices
from benchmarks.suites.config import load_config
from benchmarks.suites.registry import find_suite
from benchmarks.suites.run_spec import Execution, RunSpec, default_profile
from methods.errors import comma_separated


def run(
    suite: options.SuiteName,
    methods: options.Methods = "",
    dataset: options.DatasetName = "aviary",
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
    chosen, entry, named = find_suite(suite), find_dataset(dataset), comma_separated(methods)
    execution = Execution(
        cluster, in_process, Choices.parse(reuse, redo), dry_run or show_settings, download_only
    )
    if chosen.default_methods and not named:
        left_out = load_config(default_profile(profile, entry, execution), entry, chosen).left_out
        for method in chosen.default_methods:
            if method in left_out:
                console.print(f"Left out: {method}: {left_out[method]}.")
            else:
                named.append(method)
    spec = RunSpec.check(
        suite=chosen,
        methods=[*chosen.always, *named],
        rebalancers=comma_separated(rebalance),
        backbones=comma_separated(backbone),
        dataset=entry,
        profile=profile,
        seeds=parse_seeds(seeds),
        file=file,
        assignments=options.given_settings(assignments, meta_class),
        execution=execution,
    ).with_copies()
    if show_settings:
        console.print(spec.as_toml())
    folders = result_folders(data_root, out, cache, [spec])
    exit_unless(SuiteRun(spec, folders, console).carry_out())
