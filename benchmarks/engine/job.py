"""Runs one stage into the cache, in this process."""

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
from benchmarks.engine.cache import lock_of
from benchmarks.engine.code import Code, code_of, digest, library_versions
from benchmarks.engine.contents import stamp_of
from benchmarks.engine.machine import PROCESS_BYTES, Machine, Resources
from benchmarks.engine.manifest import ORIGIN, SUMMARY, Manifest, Origin
from benchmarks.engine.spec import StageSpec
from benchmarks.files import write_json, write_text
from methods.workspace import Workspace, working_in

REPORT_SECONDS = 0.5
PROGRESS, ERROR, MARK = "progress.json", "error.txt", "inputs-"


@dataclass(frozen=True)
class Job:
    """What a worker needs to run a stage."""

    spec: StageSpec
    folder: Path
    models: Mapping[str, Path]
    machine: Machine
    code: Code
    replicas: int = 1
    inputs: tuple[Path, ...] = ()
    memory: int = PROCESS_BYTES
    """Bytes, for each replica."""
    files: Mapping[Path, str] = field(default_factory=dict)
    """The stamps that the files named by its settings had when its key was made."""
    is_costly: bool = False
    is_reused: bool = False
    """Whether `folder` is that of other code, which this job must then never fill."""

    @property
    def needs(self) -> Resources:
        gpus = int(self.machine.device == "cuda")
        return Resources(self.machine.threads, gpus, self.memory).times(self.replicas)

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
        except FileNotFoundError, ValueError:
            return {}

    def summary(self) -> dict[str, Any]:
        return dict(json.loads((self.folder / SUMMARY).read_bytes()))


def has_checkpoint(scratch: Path) -> bool:
    """Whether a job's scratch folder holds any work to go on from."""
    names = (path.name for path in scratch.glob("[!.]*") if path.suffix != ".warning")
    return any(name not in (PROGRESS, ERROR) and not name.startswith(MARK) for name in names)


def seconds_spent(folder: Path) -> float:
    """The worker-seconds that an output took, or that a scratch folder has taken so far."""
    try:
        cost = json.loads((folder / (PROGRESS if folder.suffix else SUMMARY)).read_bytes())
        return float(cost["seconds"] * cost.get("replicas", 1))
    except FileNotFoundError, ValueError, KeyError:
        return 0.0


def warn_in(scratch: Path, text: str) -> None:
    """Notes a warning, which reaches the record of every trial that depends on the job."""
    write_text(scratch / f"{digest(text)}.warning", text)


def refresh_listing(folder: Path) -> None:
    """NFS remembers that a name was missing, until the folder above it is opened."""
    if folder.parent.is_dir():
        os.scandir(folder.parent).close()


class JobRunner:
    """Runs jobs in turn. A shard may leave its models loaded for the next with the same inputs."""

    def __init__(self) -> None:
        self.family: object = None
        self.kept: dict[str, Any] = {}

    def run(self, job: Job, on_progress: Callable[[], None] | None = None) -> None:
        # Any plug-in has been loaded by now, so its files are read before they can change.
        code_of(*job.code.targets)
        if self.family != (family := (job.spec.function, job.inputs)):
            self.family, self.kept = family, {}
            if job.needs.gpus:
                from methods.memory import release_gpu  # It imports torch.

                release_gpu()
        _run_job(job, on_progress, self.kept)


def _run_job(job: Job, on_progress: Callable[[], None] | None, kept: dict[str, Any]) -> None:
    job.folder.parent.mkdir(parents=True, exist_ok=True)
    with lock_of(job.folder):
        for folder in (job.folder, *job.inputs):
            refresh_listing(folder)
        if job.is_done:
            return
        _refuse_changes(job)
        inputs = {folder.name: Manifest.read(folder).version for folder in job.inputs}
        _open_scratch(job, digest(repr(sorted(inputs.items()))))
        # The draft lies beside the final folder, so that
        # relative paths to other stages survive the rename.
        draft = job.folder.with_suffix(".draft")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        try:
            if job.replicas > 1:
                from methods.replicas import run_replicas  # It imports torch.

                run_replicas(partial(_compute, job, draft, None, {}), job.replicas)
            else:
                _compute(job, draft, on_progress, kept, 0)
            shutil.copyfile(job.scratch / ORIGIN, draft / ORIGIN)
            Manifest.of(draft, inputs).write(draft)
            draft.rename(job.folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        shutil.rmtree(job.scratch, ignore_errors=True)


def _refuse_changes(job: Job) -> None:
    """Raises if the code or a file has changed, since the key would then misdescribe the output."""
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
    resolve_name(job.spec.function)  # The import is not part of the stage's time.
    job.machine.limit_threads()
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
            job.spec.call_function(out)
        cost = {"seconds": reporter.seconds(), "replicas": job.replicas}
        warnings = sorted(path.read_text("utf-8") for path in job.scratch.glob("*.warning"))
        write_json(out / SUMMARY, cost | job.machine.describe() | {"warnings": warnings})
    else:
        # Every replica ends with the same weights, so only the first one's output is kept.
        with working_in(workspace), tempfile.TemporaryDirectory(dir=job.scratch) as spare:
            job.spec.call_function(Path(spare))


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
