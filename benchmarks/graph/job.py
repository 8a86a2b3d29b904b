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

from benchmarks import __version__
from benchmarks.files import write_json, write_text
from benchmarks.graph.code import Code, code_of, digest, library_versions
from benchmarks.graph.digests import stamp_of
from benchmarks.graph.machine import Machine
from benchmarks.graph.needs import LIBRARIES, Needs
from benchmarks.graph.origin import Origin
from benchmarks.graph.seal import ORIGIN, SUMMARY, Seal
from benchmarks.graph.store import lock_of
from methods.workspace import Workspace, working_in

REPORT_SECONDS = 0.5
PROGRESS, ERROR, MARK = "progress.json", "error.txt", "inputs-"


@dataclass(frozen=True)
class Job:
    """A stage with its upstream outputs resolved to folders."""

    function: str
    arguments: Mapping[str, Any]
    folder: Path
    models: Mapping[str, Path]
    machine: Machine
    code: Code
    replicas: int = 1
    inputs: tuple[Path, ...] = ()
    memory: int = LIBRARIES
    """Bytes, for each replica."""
    files: Mapping[Path, str] = field(default_factory=dict)
    """The stamps that the files named by its settings had when its key was made."""
    is_costly: bool = False
    is_reused: bool = False
    """Whether `folder` is that of other code, which this job must then never fill."""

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
            return dict(json.loads((self.scratch / PROGRESS).read_bytes()))
        except (FileNotFoundError, ValueError):
            return {}

    def summary(self) -> dict[str, Any]:
        return dict(json.loads((self.folder / SUMMARY).read_bytes()))


def has_checkpoint(scratch: Path) -> bool:
    """Whether a job's scratch folder holds any work to go on from."""
    names = (path.name for path in scratch.glob("[!.]*") if path.suffix != ".warning")
    return any(name not in (PROGRESS, ERROR) and not name.startswith(MARK) for name in names)


def seconds_spent(folder: Path) -> float:
    """A worker's time for an output, or so far for the checkpoints of a scratch folder."""
    try:
        cost = json.loads((folder / (PROGRESS if folder.suffix else SUMMARY)).read_bytes())
        return float(cost["seconds"] * cost.get("replicas", 1))
    except (FileNotFoundError, ValueError, KeyError):
        return 0.0


def warn_in(scratch: Path, text: str) -> None:
    """The text reaches the records of every trial that stands on the job."""
    write_text(scratch / f"{digest(text)}.warning", text)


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
        _refuse_changes(job)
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
            shutil.copyfile(job.scratch / ORIGIN, draft / ORIGIN)
            Seal.of(draft, inputs).write(draft)
            draft.rename(job.folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        shutil.rmtree(job.scratch, ignore_errors=True)


def _refuse_changes(job: Job) -> None:
    """Its output would be kept under a key that says something else of it."""
    if job.is_reused:
        raise RuntimeError("The output that was to be reused is damaged or gone. Run it again.")
    if code_of(*job.code.targets) != job.code:
        raise RuntimeError(
            "Its code, or a library of that code, was edited after the run began. Run it again."
        )
    for file, stamp in job.files.items():
        # A cluster's node may lack a file that the method reads in another stage only.
        if file.exists() and stamp_of(file) != stamp:
            raise RuntimeError(f"{file} was edited after the run began. Run it again.")


def _open_scratch(job: Job, inputs: str) -> None:
    """A checkpoint is of no use once an input has been made anew."""
    if not (mark := job.scratch / f"{MARK}{inputs}").exists():
        shutil.rmtree(job.scratch, ignore_errors=True)
        write_text(mark, "")
    Origin(
        release=__version__,
        code=job.code.parts,
        libraries={**library_versions(), **job.code.libraries},
        inputs=[folder.name for folder in job.inputs],
        is_costly=job.is_costly,
    ).write(job.scratch)


def _compute(
    job: Job, out: Path, on_progress: Callable[[], None] | None, kept: dict[str, Any], rank: int
) -> None:
    function = resolve_name(job.function)
    job.machine.occupy()
    workspace = Workspace(
        precision=job.machine.precision,
        checkpoints=job.scratch,
        models=job.models,
        kept=kept,
        warn=partial(warn_in, job.scratch),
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
        self.path, self.on_progress = job.scratch / PROGRESS, on_progress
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
