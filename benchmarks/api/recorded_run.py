"""Turns a record back into the specification of its run."""

from typing import Any

from benchmarks.datasets.catalogue import HUB, find_dataset
from benchmarks.datasets.dataset import DatasetEntry
from benchmarks.reporting.records import Record
from benchmarks.suites.registry import PROTOCOL_GROUP, SUITES, find_suite
from benchmarks.suites.run_spec import Execution, RunSpec
from benchmarks.suites.settings import Config
from benchmarks.suites.suite import Suite
from benchmarks.suites.sweep import Sweep
from benchmarks.suites.tree import Tree
from methods import registry
from methods.errors import InputError
from methods.loading import installed


def dataset_of(record: Record) -> DatasetEntry:
    source = record.provenance.get("source")
    if source and not source.startswith(("/", "\\")) and source[1:2] != ":":
        return find_dataset(HUB + source)
    return find_dataset(source or record.dataset)


def method_of(record: Record) -> str:
    """Its method as the user would type it. Raises InputError for one from a file."""
    first, plus, rest = record.method.partition("+")
    if folders := record.provenance.get("folders"):
        return f"{registry.POOL}{folders['place']}{plus}{rest}"
    known = {*(entry.name for entry in registry.entries()), *installed(registry.GROUP)}
    if not known.issuperset([first, *filter(None, rest.split("+"))]):
        raise InputError(f"'{record.method}' is a plug-in. Name it: --method file.py:Class.")
    return record.method


def suite_of(record: Record) -> Suite[Any]:
    """A point of a sweep is a trial of its protocol, with that point's pool."""
    if record.suite not in (*SUITES, *installed(PROTOCOL_GROUP)):
        raise InputError(f"'{record.suite}' is a plug-in. Name it: --suite file.py:Class.")
    suite = find_suite(record.suite)
    return find_suite(record.settings["protocol"]) if isinstance(suite, Sweep) else suite


def run_of(
    record: Record, suite: Suite[Any], method: str, dataset: DatasetEntry, execution: Execution
) -> RunSpec:
    """The record's method, seed and settings in `suite`. `method` is as the user would type it."""
    tables = {*Config.model_fields, suite.table, *(known.table for known in SUITES.values())}
    tables |= {*(entry.name for entry in registry.method(method).members), record.rebalance or ""}
    settings: Tree = {key: value for key, value in record.settings.items() if key in tables}
    classifier = record.settings.get("classifier")
    if clip := record.settings.get("clip"):  # Such a method uses nothing else of its backbone.
        classifier = {"encoder": clip, "training": {}}
    if classifier:
        settings["backbones"] = {record.backbone: classifier}
    return RunSpec.check(
        suite=suite,
        methods=[method],
        rebalancers=[record.rebalance] if record.rebalance else [],
        backbones=[record.backbone] if classifier else [],
        dataset=dataset,
        profile=record.profile,
        seeds=[record.seed],
        assignments=[settings],
        execution=execution,
    )
