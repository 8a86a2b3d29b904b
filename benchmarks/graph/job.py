"""Runs one stage into the cache, in this process. Ray calls this, and so do tests."""

import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from benchmarks.files import write_json, write_text
from benchmarks.graph.code import digest, fingerprint
from benchmarks.graph.machine import Machine
from benchmarks.graph.needs import LIBRARIES, Needs
from benchmarks.graph.seal import SUMMARY, Seal
from benchmarks.graph.store import lock_of
from methods.loading import place_of
from methods.workspace import Workspace, working_in

REPORT_SECONDS = 0.5


@dataclass(frozen=True)
class Job:
    """A stage with its upstream outputs resolved to folders."""

    function: str
    arguments: Mapping[str, Any]
    folder: Path
    models: Mapping[str, Path]
    machine: Machine
    replicas: int = 1
    code: Mapping[str, str] = field(default_factory=dict)
    """The fingerprints that its key was made of, by target."""
    inputs: tuple[Path, ...] = ()
    memory: int = LIBRARIES
    """Bytes, for each replica."""

    @property
    def needs(self) -> Needs:
        gpus = int(self.machine.device == "cuda")
        return Needs(self.machine.threads, gpus, self.memory).times(self.replicas)

    @property
    def is_done(self) -> bool:
        return self.folder.is_dir()

    @property
    def scratch(self) -> Path:
        """Holds checkpoints and progress, and outlives a crash."""
        return self.folder.with_suffix(".work")

    def progress(self) -> dict[str, Any]:
        """The last `activity`, `done`, `total` and `seconds` reported; empty when not under way."""
        try:
            return dict(json.loads((self.scratch / "progress.json").read_bytes()))
        except (FileNotFoundError, ValueError):
            return {}

    def summary(self) -> dict[str, Any]:
        return dict(json.loads((self.folder / SUMMARY).read_bytes()))


def look_again(folder: Path) -> None:
    """NFS remembers that a name was missing, until the folder above it is opened."""
    if folder.parent.is_dir():
        os.scandir(folder.parent).close()


def run_job(
    job: Job, on_progress: Callable[[], None] | None = None, kept: dict[str, Any] | None = None
) -> None:
    """`kept` is for the models that one shard leaves loaded for the next."""
    kept = {} if kept is None else kept
    job.folder.parent.mkdir(parents=True, exist_ok=True)
    with lock_of(job.folder):
        for folder in (job.folder, *job.inputs):
            look_again(folder)
        if job.is_done:
            return
        inputs = {folder.name: Seal.read(folder).version for folder in job.inputs}
        _open_scratch(job, digest(repr(sorted(inputs.items()))))
        # Beside the final folder, so that relative paths to other stages survive the rename.
        draft = job.folder.with_suffix(".draft")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        try:
            if job.replicas > 1:
                from methods.replicas import run_replicas  # imports torch

                run_replicas(partial(_compute, job, draft, None, {}), job.replicas)
            else:
                _compute(job, draft, on_progress, kept, 0)
            Seal.of(draft, inputs).write(draft)
            draft.rename(job.folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        shutil.rmtree(job.scratch, ignore_errors=True)


def _open_scratch(job: Job, inputs: str) -> None:
    """A checkpoint is of no use once an input has been made anew."""
    if not (mark := job.scratch / f"inputs-{inputs}").exists():
        shutil.rmtree(job.scratch, ignore_errors=True)
        write_text(mark, "")


def _compute(
    job: Job, out: Path, on_progress: Callable[[], None] | None, kept: dict[str, Any], rank: int
) -> None:
    for target, planned in job.code.items():
        if fingerprint(place_of(target)) != planned:  # its output would be kept as the old code's
            raise RuntimeError(
                f"The code of {target} was edited after the run began. Run it again."
            )
    function = resolve_name(job.function)
    job.machine.occupy()
    workspace = Workspace(
        precision=job.machine.precision,
        checkpoints=job.scratch,
        models=job.models,
        kept=kept,
        warn=lambda text: write_text(job.scratch / f"{digest(text)}.warning", text),
    )
    if rank == 0:
        reporter = _Reporter(job, on_progress)
        with working_in(replace(workspace, report=reporter)):
            function(out, **job.arguments)
        cost = {"seconds": reporter.seconds(), "replicas": job.replicas}
        warnings = sorted(path.read_text("utf-8") for path in job.scratch.glob("*.warning"))
        write_json(out / SUMMARY, cost | job.machine.describe() | {"warnings": warnings})
    else:
        # Every replica ends with the same weights, so only the first one's output is kept.
        with working_in(workspace), tempfile.TemporaryDirectory(dir=job.scratch) as spare:
            function(Path(spare), **job.arguments)


class _Reporter:
    """Progress goes through a file, which reaches the driver wherever the cache does."""

    def __init__(self, job: Job, on_progress: Callable[[], None] | None) -> None:
        self.path, self.on_progress = job.scratch / "progress.json", on_progress
        # An interrupted attempt's time is part of the cost.
        self.started = time.monotonic() - job.progress().get("seconds", 0)
        self.due = 0.0

    def seconds(self) -> float:
        return round(time.monotonic() - self.started, 2)

    def __call__(self, activity: str, done: int, total: int) -> None:
        if time.monotonic() >= self.due:
            self.due = time.monotonic() + REPORT_SECONDS
            state = {"activity": activity, "done": done, "total": total, "seconds": self.seconds()}
            write_json(self.path, state)
            if self.on_progress:
                self.on_progress()
