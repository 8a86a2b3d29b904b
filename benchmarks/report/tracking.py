"""Mirrors records into MLflow on SQLite: a parent run for the suite, and a child for each trial."""

import json
import logging
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from filelock import FileLock

from benchmarks.config.tree import flatten
from benchmarks.files import write_text
from benchmarks.graph.code import digest
from benchmarks.report.records import Record

ENVIRONMENT = {"MLFLOW_DISABLE_TELEMETRY": "true"}
DATABASE = "mlflow.db"
CURVE_POINTS = 100


def tracking_uri(out: Path) -> str:
    return f"sqlite:///{quote((out / DATABASE).resolve().as_posix(), safe='/:')}"


def log_suite(
    out: Path,
    name: str,
    losses: Mapping[str, Sequence[float]],
    records: Sequence[Record],
    files: Sequence[Path],
) -> None:
    """`losses` are by record id. What is there already is left alone, so reruns add nothing."""
    # Two writers race on a new SQLite file.
    with FileLock(out / f".{DATABASE}.lock"):
        # Importing MLflow is half of a rerun's time, so see first whether anything has changed.
        note = out / f".{DATABASE}.logged"
        if not (note.exists() and note.read_text() == _state(out, name, records, files)):
            _log(out, name, losses, records, files)
            write_text(note, _state(out, name, records, files))


def _state(out: Path, name: str, records: Sequence[Record], files: Sequence[Path]) -> str:
    stamps = [(path.stat().st_size, path.stat().st_mtime_ns) for path in out.glob(DATABASE)]
    ids = sorted(record.id for record in records)
    return digest(repr((name, ids, [file.read_bytes() for file in files], stamps)))


def _log(
    out: Path,
    name: str,
    losses: Mapping[str, Sequence[float]],
    records: Sequence[Record],
    files: Sequence[Path],
) -> None:
    os.environ.update(ENVIRONMENT)
    logging.disable(logging.INFO)
    from mlflow import MlflowClient
    from mlflow.entities import Metric, Param

    client = MlflowClient(tracking_uri(out))
    title = f"{records[0].suite}-{records[0].dataset}"
    if experiment := client.get_experiment_by_name(title):
        if experiment.lifecycle_stage == "deleted":
            client.restore_experiment(experiment.experiment_id)
        experiment_id = experiment.experiment_id
    else:
        experiment_id = client.create_experiment(title, (out / "mlartifacts").resolve().as_uri())

    def run_for(key: str, run_name: str, **tags: str) -> Any:
        found = client.search_runs([experiment_id], f"tags.key = '{key}'", max_results=1)
        tags["key"] = key
        return found[0] if found else client.create_run(experiment_id, None, tags, run_name)

    parent = run_for(name, name).info.run_id
    for record in records:
        key = f"{record.profile}-{record.id}"
        run = run_for(key, record.name, **{"mlflow.parentRunId": parent}).info
        if run.status != "FINISHED":
            now = int(time.time() * 1000)
            values = _metrics(record, losses[record.id])
            metrics = [Metric(metric, value, now, step) for metric, value, step in values]
            client.log_batch(run.run_id, metrics, [Param(*p) for p in _parameters(record)])
            client.set_terminated(run.run_id)
    for file in files:
        client.log_artifact(parent, str(file))
    client.set_terminated(parent)


def _metrics(record: Record, losses: Sequence[float]) -> Iterator[tuple[str, float, int]]:
    yield from ((name, value, 0) for name, value in record.metrics.items() if value is not None)
    yield "seconds", sum(record.cost["seconds"].values()), 0
    stride = max(1, len(losses) // CURVE_POINTS)
    yield from (("classifier_loss", losses[step], step) for step in range(0, len(losses), stride))


def _parameters(record: Record) -> Iterator[tuple[str, str]]:
    names = {"suite", "dataset", "profile", "method", "backbone", "rebalance", "seed"}
    for name, value in flatten(record.model_dump(include=names) | record.settings):
        yield name, value if isinstance(value, str) else json.dumps(value)
