"""The cache as a folder: who is using it, what it holds, and how things leave it."""

import os
import re
import shutil
import uuid
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from benchmarks.files import write_bytes
from benchmarks.graph.code import digest
from methods.errors import InputError

BOOKS = ".sca-bench"
"""The cache's own notes. A cache may be a folder in which the user keeps other things too."""
ENTRY = re.compile(r"[0-9a-f]{24}(-[0-9a-f]{12})?(\.(work|draft|gone))?")


def lock_of(folder: Path) -> FileLock:
    """Held by whoever makes or removes a stage's output."""
    return FileLock(folder.with_suffix(".lock"))


def discard(folder: Path) -> None:
    """Renamed first, so that an interruption leaves no half of it in its place."""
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
    """Tells pruning of a folder whose records stand on this cache."""
    path = os.fsencode(out.resolve())
    write_bytes(cache / BOOKS / "results" / digest(repr(path)), path)


def results_of(cache: Path) -> list[Path]:
    notes = sorted((cache / BOOKS).glob("results/[!.]*"))
    return [Path(os.fsdecode(note.read_bytes())) for note in notes]


def use(cache: Path, user: object) -> None:
    """Keeps pruning away for as long as `user` lives."""
    with _door(cache):
        path = cache / BOOKS / f"{uuid.uuid4().hex}.user"
        (lock := FileLock(path, thread_local=False)).acquire()

    def leave() -> None:
        lock.release()
        path.unlink(missing_ok=True)

    weakref.finalize(user, leave)


@contextmanager
def alone_in(cache: Path) -> Iterator[None]:
    """Commands that start meanwhile wait."""
    with _door(cache):
        for path in (cache / BOOKS).glob("*.user"):
            try:
                with FileLock(path, timeout=0):
                    path.unlink()  # Its command was killed.
            except Timeout:
                raise InputError(f"A command is using {cache}. Prune when it has ended.") from None
        yield


def _door(cache: Path) -> FileLock:
    (cache / BOOKS).mkdir(parents=True, exist_ok=True)
    return FileLock(cache / BOOKS / "door.lock")
