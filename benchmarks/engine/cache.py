"""The cache as a folder: its locks, its entries, and the audit that drops damaged ones."""

import os
import re
import shutil
import tempfile
import uuid
import weakref
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from benchmarks.engine.code import digest
from benchmarks.engine.manifest import Brief, Manifest, intact_briefs, intact_manifest
from benchmarks.files import write_bytes
from methods.errors import InputError

if TYPE_CHECKING:
    from benchmarks.engine.graph import Stage

METADATA_FOLDER = ".sca-bench"
"""Holds the cache's locks and notes. The user may keep other things in the cache's folder."""
ENTRY = re.compile(r"[0-9a-f]{24}(-[0-9a-f]{12})?(\.(work|draft|gone))?")


def lock_of(folder: Path) -> FileLock:
    """Held by whoever makes or removes a stage's output."""
    return FileLock(folder.with_suffix(".lock"))


def discard(folder: Path) -> None:
    """Removes an output. It is renamed first, so that an interruption cannot leave half of it."""
    with lock_of(folder):
        shutil.rmtree(gone := folder.with_suffix(".gone"), ignore_errors=True)
        if folder.exists():
            shutil.rmtree(folder.rename(gone))


def entries(cache: Path) -> list[Path]:
    """The folders that are named as outputs and unfinished work are. A name proves nothing."""
    return [
        path
        for path in sorted(cache.glob("*/*"))
        if ENTRY.fullmatch(path.name) and path.is_dir() and not path.is_symlink()
    ]


def add_results(cache: Path, out: Path) -> None:
    """Tells pruning of a folder whose records depend on this cache."""
    path = os.fsencode(out.resolve())
    write_bytes(cache / METADATA_FOLDER / "results" / digest(repr(path)), path)


def results_of(cache: Path) -> list[Path]:
    notes = sorted((cache / METADATA_FOLDER).glob("results/[!.]*"))
    return [Path(os.fsdecode(note.read_bytes())) for note in notes]


def lock_against_pruning(cache: Path, user: object) -> None:
    """Holds a shared lock on the cache for as long as `user` lives."""
    with _entry_lock(cache):
        path = cache / METADATA_FOLDER / f"{uuid.uuid4().hex}.user"
        (lock := FileLock(path, thread_local=False)).acquire()

    def leave() -> None:
        lock.release()
        path.unlink(missing_ok=True)

    weakref.finalize(user, leave)


@contextmanager
def run_folder(cache: Path) -> Iterator[Path]:
    """A temporary folder that every node can see. Pruning removes those of killed commands."""
    parent = cache / METADATA_FOLDER
    with tempfile.TemporaryDirectory(".run", dir=parent, ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@contextmanager
def exclusive_lock(cache: Path) -> Iterator[None]:
    """Raises InputError if a command is using the cache. Commands that start meanwhile wait."""
    with _entry_lock(cache):
        for path in (cache / METADATA_FOLDER).glob("*.user"):
            try:
                with FileLock(path, timeout=0):
                    path.unlink()  # Its command was killed.
            except Timeout:
                raise InputError(f"A command is using {cache}. Prune when it has ended.") from None
        for folder in (cache / METADATA_FOLDER).glob("*.run"):
            shutil.rmtree(folder)
        yield


def _entry_lock(cache: Path) -> FileLock:
    (cache / METADATA_FOLDER).mkdir(parents=True, exist_ok=True)
    return FileLock(cache / METADATA_FOLDER / "door.lock")


def audit(lineage: Sequence[Stage], unread: Collection[Stage] = ()) -> list[tuple[Stage, str]]:
    """Discards the outputs that cannot be trusted, and returns them with the reasons.

    `lineage` has inputs first. Of the `unread` outputs, only the bookkeeping is checked.
    """
    versions: dict[str, str] = {}
    discarded = []
    glanced = intact_briefs([stage.folder for stage in unread if stage.job.is_done])
    for stage in lineage:
        if not stage.job.is_done:
            continue
        manifest = glanced.get(stage.folder) or intact_manifest(stage.folder)
        if reason := _fault(stage, manifest, versions):
            discard(stage.folder)
            discarded.append((stage, reason))
        elif manifest:
            versions[stage.key] = manifest.version
            os.utime(stage.folder)  # Pruning goes by the time of last use.
    return discarded


def _fault(stage: Stage, manifest: Manifest | Brief | None, versions: dict[str, str]) -> str | None:
    if not manifest:
        return "its files have changed"
    if stage.spec.links_to_inputs and not all(source.job.is_done for source in stage.inputs):
        return "its images are gone"
    # Where an input is gone, those that were made from it must still agree with each other.
    if any(versions.setdefault(key, used) != used for key, used in manifest.inputs.items()):
        return "what it was made from has been made anew"
    return None
