"""Small runs that are planned, and perhaps run, in the test's own process."""

import re
from pathlib import Path

from rich.console import Console

from benchmarks.api.folders import Folders
from benchmarks.api.run import SuiteRun
from benchmarks.cli.options import parse_seeds
from benchmarks.datasets.catalogue import find_dataset
from benchmarks.reporting.recording import make_record
from benchmarks.reporting.records import mark_used
from benchmarks.suites.registry import SUITES, find_suite
from benchmarks.suites.run_spec import RunSpec
from benchmarks.suites.trial import SeedPlan, TrialSpec, lay_out_trial
from methods import registry

GUIDE = (Path(__file__).parents[2] / "docs/adding-a-method.md").read_text(encoding="utf-8")
GHOST = re.search(r"```python\n(.*?)```", GUIDE, re.DOTALL)[1]


def planned(folder, methods, *settings, suite="longtail", dataset="aviary", seeds="0", **more):
    run = RunSpec.check(
        methods=methods,
        suite=find_suite(suite),
        dataset=find_dataset(str(dataset)),
        profile="smoke",
        seeds=parse_seeds(seeds),
        assignments=["workers=1", *settings],
        **more,
    )
    return SuiteRun(run, Folders(folder, folder / "out", folder / "cache"), Console())


def trials_of(plan, method, backbone="mini-cnn", rebalancers=()):
    """A method by itself, and then with each re-balancer, all by name."""
    entry = registry.method(method)
    pool = plan.config.pool_for(entry) if entry.kind == "synthesizer" else None
    second_stages = [None, *map(registry.rebalancer, rebalancers)]
    return [
        lay_out_trial(plan, TrialSpec(entry, backbone, second, pool)) for second in second_stages
    ]


def seed_plan(graph, config, dataset, seed=0, suite="longtail"):
    return SeedPlan(graph, config, dataset, SUITES[suite], seed)


def recorded(run):
    """Runs it without Ray, and stores its records."""
    run.targets.run_here()
    records = [make_record(own, run.plan, table=run.table).save(run.out) for own in run.trials]
    mark_used(run.out, records)
    return records
