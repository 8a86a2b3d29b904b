"""Mirrors records into MLflow: a parent run for each table, and a child for each trial."""

import glob
import json
import logging
import os
import re
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime
from pathlib import Path
from queue import SimpleQueue
from typing import Any
from urllib.parse import quote, urlencode

from filelock import FileLock

from benchmarks.engine.code import digest
from benchmarks.files import write_text
from benchmarks.reporting.experiments import grouped
from benchmarks.reporting.records import Record
from benchmarks.suites.tree import flatten

ENVIRONMENT = {"MLFLOW_DISABLE_TELEMETRY": "true"}
PATIENCE = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "20"}
"""MLflow's defaults would keep a finished run waiting for minutes on a server that is down."""
KIND = {"mlflow.experimentKind": "custom_model_development"}
"""Without this tag, its UI opens on the pages for language models."""
DATABASE, ARTIFACTS = "mlflow.db", "mlartifacts"
MOST_COMPARED = 60
REMOTE = "MLFLOW_TRACKING_URI"


def tracking_uri(out: Path) -> str:
    return f"sqlite:///{quote((out / DATABASE).resolve().as_posix(), safe='/:')}"


def claim_store(out: Path) -> None:
    """Points the store at this folder's artifacts.

    MLflow keeps their whole paths, so the store of a copied folder would write into the original.
    Its client cannot change them.
    """
    here = (out / ARTIFACTS).resolve().as_uri()
    with closing(sqlite3.connect(out / DATABASE, timeout=60)) as db, db:
        places = {place for (place,) in db.execute("SELECT artifact_location FROM experiments")}
        for old in (place for place in places - {here} if place.endswith(f"/{ARTIFACTS}")):
            for table, column in (("experiments", "artifact_location"), ("runs", "artifact_uri")):
                db.execute(
                    f"UPDATE {table} SET {column} = :here || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
                    {"here": here, "old": old},
                )


def mirror(out: Path, records: Sequence[Record]) -> str | None:
    """Logs those `records` that MLflow lacks. Returns what went wrong, if anything."""
    uri = os.environ.get(REMOTE) or tracking_uri(out)

    def state() -> str:
        stamps = [(path.stat().st_size, path.stat().st_mtime_ns) for path in out.glob(DATABASE)]
        names = sorted({record.run_name for record in records})
        files = [file.read_bytes() for name in names for file in _artifacts(out, name)]
        return digest(repr((uri, sorted((_key(r), r.log or "") for r in records), files, stamps)))

    # Two writers race on a new SQLite file.
    with FileLock(out / f".{DATABASE}.lock"):
        # Importing MLflow is half of a rerun's time, so see first whether anything has changed.
        note = out / f".{DATABASE}.logged"
        if not (note.exists() and note.read_text() == state()):
            try:
                _log(out, uri, records)
            except Exception as error:  # Any store may raise, and the text may hold a password.
                return type(error).__name__
            write_text(note, state())
    return None


class LiveLog:
    """Logs each trial as it ends, in a thread, so that no stage waits for MLflow."""

    def __init__(self, out: Path) -> None:
        self.out, self.has_failed = out, False
        self.waiting: SimpleQueue[Record] = SimpleQueue()
        self.thread = ThreadPoolExecutor(1)

    def add(self, record: Record) -> None:
        self.waiting.put(record)
        self.thread.submit(self._log_waiting)

    def _log_waiting(self) -> None:
        records = [self.waiting.get() for _ in range(self.waiting.qsize())]
        # After a failure, it is left to the end of the run, which tries again and reports it.
        if records and not self.has_failed:
            self.has_failed = bool(mirror(self.out, records))

    def close(self) -> None:
        self.thread.shutdown(cancel_futures=True)


def comparison_page(out: Path) -> str:
    """The address, within MLflow's UI, that compares the trials of the latest table."""
    trials = (
        "SELECT run_uuid, experiment_id, value AS parent, end_time FROM runs JOIN tags "
        "USING (run_uuid) WHERE key = 'mlflow.parentRunId' AND lifecycle_stage = 'active'"
    )
    with closing(sqlite3.connect(f"{(out / DATABASE).resolve().as_uri()}?mode=ro", uri=True)) as db:
        rows = db.execute(f"{trials} ORDER BY end_time DESC").fetchall()
    if not (runs := [run for run, _, parent, _ in rows if parent == rows[0][2]][:MOST_COMPARED]):
        return ""
    lists = {"runs": runs, "experiments": [str(rows[0][1])]}
    return "#/compare-runs?" + urlencode(
        {k: json.dumps(v, separators=(",", ":")) for k, v in lists.items()}
    )


def _times(record: Record) -> tuple[int, int]:
    """In milliseconds. It ends when its record was made, and lasts as long as all its stages."""
    made = datetime.fromisoformat(record.provenance.get("created", "1970-01-01T00:00Z"))
    end = int(made.timestamp() * 1000)
    return max(0, end - round(1000 * sum(record.cost["seconds"].values()))), end


def _key(record: Record) -> str:
    return f"{record.profile}-{record.id}"


def _artifacts(out: Path, name: str) -> list[Path]:
    sheets = out.glob(f"sheets/{glob.escape(name)}-*")
    others = (f"{name}-held-out", f"{name}-validation")
    ours = (path for path in sheets if not path.name.startswith(others))
    tables = (out / "tables" / f"{name}{end}.md" for end in ("", "-tries"))
    return sorted([*filter(Path.exists, tables), *ours])


def _log(out: Path, uri: str, records: Sequence[Record]) -> None:
    os.environ.update(PATIENCE | dict(os.environ) | ENVIRONMENT)
    logging.disable(logging.WARNING)
    from mlflow import MlflowClient

    if not (os.environ.get(REMOTE) or (out / DATABASE).exists()):
        # MLflow cannot open a store whose tables were half made, so it appears whole.
        with tempfile.TemporaryDirectory(prefix=f".{DATABASE}.", dir=out) as draft:
            MlflowClient(tracking_uri(Path(draft)))
            Path(draft, DATABASE).rename(out / DATABASE)
    if not os.environ.get(REMOTE):
        claim_store(out)
    client = MlflowClient(uri)
    for title, members in grouped(records, lambda r: f"{r.suite}-{r.dataset}").items():
        if experiment := client.get_experiment_by_name(title):
            if experiment.lifecycle_stage == "deleted":
                client.restore_experiment(experiment.experiment_id)
            experiment_id = experiment.experiment_id
        else:
            place = None if os.environ.get(REMOTE) else (out / ARTIFACTS).resolve().as_uri()
            experiment_id = client.create_experiment(title, place, KIND)
        _log_experiment(client, experiment_id, out, members)


def _log_experiment(client: Any, experiment_id: str, out: Path, records: Sequence[Record]) -> None:
    runs, token = dict[str, Any](), None
    while True:
        page = client.search_runs([experiment_id], page_token=token)
        runs |= {run.data.tags.get("key"): run for run in page}
        if not (token := page.token):
            break

    def run_for(key: str, run_name: str, start: int, **tags: str) -> Any:
        return runs.get(key) or client.create_run(
            experiment_id, start, tags | {"key": key}, run_name
        )

    for name, members in grouped(records, lambda record: record.run_name).items():
        parent = run_for(str(name), str(name), min(_times(record)[0] for record in members))
        for record in members:
            tags = {"mlflow.parentRunId": parent.info.run_id}
            run = run_for(_key(record), record.name, _times(record)[0], **tags)
            if run.info.status != "FINISHED":
                _log_record(client, run, record)
        files = _artifacts(out, str(name))
        content = digest(repr([file.read_bytes() for file in files]))
        # Several folders may log to one server, and each has different tables.
        place = digest(str(out.resolve()))[:8] if os.environ.get(REMOTE) else None
        tag = f"files-{place}" if place else "files"
        if parent.data.tags.get(tag) != content:
            for file in files:
                client.log_artifact(parent.info.run_id, str(file), place)
            client.set_tag(parent.info.run_id, tag, content)
        client.set_terminated(parent.info.run_id, end_time=max(_times(r)[1] for r in members))


def _log_record(client: Any, run: Any, record: Record) -> None:
    """Doing it twice, after an interruption, adds nothing. A failure's run serves its success."""
    from mlflow.entities import Metric, Param

    run_id, parameters = run.info.run_id, [Param(*pair) for pair in _parameters(record)]
    _, when = _times(record)
    if record.error:
        client.log_batch(run_id, params=parameters)
        client.set_tag(run_id, "error", record.error[:1000])
        client.log_text(run_id, record.log or record.error, "log.txt")
        return client.set_terminated(run_id, "FAILED", when)
    metrics = [Metric(name, value, when, step) for name, value, step in _metrics(record)]
    client.log_batch(run_id, metrics, parameters)
    if "error" in run.data.tags:
        client.delete_tag(run_id, "error")
    return client.set_terminated(run_id, end_time=when)


def _metrics(record: Record) -> Iterator[tuple[str, float, int]]:
    yield from ((name, value, 0) for name, value in record.metrics.items() if value is not None)
    yield "seconds", sum(record.cost["seconds"].values()), 0
    yield from (("classifier_loss", loss, step) for step, loss in record.curve)


def _parameters(record: Record) -> Iterator[tuple[str, str]]:
    names = {"suite", "dataset", "profile", "method", "backbone", "rebalance", "seed"}
    # MLflow sorts by name, so under this prefix the method comes before every setting.
    for name, value in flatten(record.model_dump(include=names) | {"settings": record.settings}):
        # A method's published pool rule is in `pool` wherever it is used.
        if value not in (None, [], {}) and ".authors." not in name:
            text = value if isinstance(value, str) else json.dumps(value)
            # A user's names, such as a pool's, may hold what MLflow's keys may not.
            yield re.sub(r"[^\w.-]", "_", name), text
