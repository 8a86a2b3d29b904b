"""Turns a record back into the specification of its run."""

from typing import Any

from benchmarks.datasets.catalogue import HUB, find_dataset
from benchmarks.datasets.dataset import DatasetEntry
from benchmarks.reporting.records import Record
from benchmarks.suites.registry import SUITES
from benchmarks.suites.run_spec import Execution, RunSpec
from benchmarks.suites.settings import Config
from benchmarks.suites.suite import Suite
from benchmarks.suites.tree import Tree
from methods import registry


def dataset_of(record: Record) -> DatasetEntry:
    source = record.provenance.get("source")
    if source and not source.startswith(("/", "\\")) and source[1:2] != ":":
        return find_dataset(HUB + source)
    return find_dataset(source or record.dataset)


def run_of(
    record: Record, suite: Suite[Any], method: str, dataset: DatasetEntry, execution: Execution
) -> RunSpec:
    """The record's method, seed and settings in `suite`. `method` is as the user would type it."""
    tables = {*Config.model_fields, suite.table, *(known.table for known in SUITES.values())}
    tables |= {registry.method(method).name, record.rebalance or ""}
    settings: Tree = {key: value for key, value in record.settings.items() if key in tables}
    if classifier := record.settings.get("classifier"):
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
