"""Small runs that are planned, and perhaps run, in the test's own process."""

import re
from pathlib import Path

from rich.console import Console

from benchmarks.commands.run import SuiteRun
from benchmarks.commands.setup import Setup
from benchmarks.datasets.catalogue import find_dataset
from benchmarks.report.recording import make_record
from benchmarks.report.records import mark_used
from benchmarks.suites.catalogue import SUITES

GUIDE = (Path(__file__).parents[1] / "docs/adding-a-method.md").read_text(encoding="utf-8")
GHOST = re.search(r"```python\n(.*?)```", GUIDE, re.DOTALL)[1]


def planned(folder, methods, *settings, suite="longtail", dataset="aviary", seeds="0", **more):
    setup = Setup.check(
        methods=methods,
        suite=SUITES[suite],
        dataset=find_dataset(str(dataset)),
        profile="smoke",
        seeds=seeds,
        file=None,
        assignments=["workers=1", *settings],
        **more,
    )
    places = {"data_root": folder, "out": folder / "out", "cache": folder / "cache"}
    return SuiteRun(setup, dry_run=False, console=Console(), **places)


def recorded(run):
    """Runs it without Ray, and stores its records."""
    run.goal.run_here()
    records = [make_record(own, run.plan, table=run.table).save(run.out) for own in run.trials]
    mark_used(run.out, records)
    return records
