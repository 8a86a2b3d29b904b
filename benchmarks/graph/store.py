"""The cache as a folder: who is using it, what it holds, and how things leave it."""

import re
import shutil
import uuid
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from methods.errors import InputError

USERS = "users"
ENTRY = re.compile(r"[0-9a-f]{24}(\.(work|draft|gone))?")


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
    """Outputs and unfinished work, which are known by their names."""
    return [
        path
        for path in sorted(cache.glob("*/*"))
        if ENTRY.fullmatch(path.name) and path.is_dir() and not path.is_symlink()
    ]


def use(cache: Path, user: object) -> None:
    """Keeps pruning away for as long as `user` lives."""
    (cache / USERS).mkdir(parents=True, exist_ok=True)
    with FileLock(cache / f"{USERS}.lock"):
        path = cache / USERS / uuid.uuid4().hex
        (lock := FileLock(path, thread_local=False)).acquire()

    def leave() -> None:
        lock.release()
        path.unlink(missing_ok=True)

    weakref.finalize(user, leave)


@contextmanager
def alone_in(cache: Path) -> Iterator[None]:
    """Commands that start meanwhile wait."""
    with FileLock(cache / f"{USERS}.lock"):
        for path in cache.glob(f"{USERS}/*"):
            try:
                with FileLock(path, timeout=0):
                    path.unlink()  # of a command that was killed
            except Timeout:
                raise InputError(f"A command is using {cache}. Prune when it has ended.") from None
        yield
