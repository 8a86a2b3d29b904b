"""What has been learnt from files' content, remembered so that a rerun reads nothing twice."""

import errno
import hashlib
import os
import sqlite3
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from rich.console import Console
from rich.progress import track

CHUNK = 512
"""Files between two commits, which is all that an interruption loses."""
MOST_THREADS = 16
DATABASE = "digests.db"
DIGITS = 32
"""Of a file's SHA-256."""


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:DIGITS]


def stamp_of(path: Path | str) -> str:
    """The change time catches a file that was replaced with its old time restored."""
    stat = os.stat(path)  # noqa: PTH116
    return f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"


class FileFacts:
    """`read` gives a file's facts as text, or raises OSError. `table` names that kind of facts."""

    def __init__(self, cache: Path, table: str, read: Callable[[Path], str]) -> None:
        self.database, self.table, self.read = cache / DATABASE, table, read

    def of(self, paths: Sequence[Path], most: int | None = None) -> list[str | OSError]:
        """If over `most` files are new, none of them is read, and their facts are empty."""
        self.database.parent.mkdir(parents=True, exist_ok=True)
        try:
            return self._of(paths, most)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_FULL:
                raise OSError(errno.ENOSPC, str(error), str(self.database)) from error
            if error.sqlite_errorcode not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise
        self.database.unlink()  # all of it can be read again
        return self._of(paths, most)

    def _of(self, paths: Sequence[Path], most: int | None) -> list[str | OSError]:
        with closing(sqlite3.connect(self.database, timeout=60)) as db:
            db.execute(f"CREATE TABLE IF NOT EXISTS {self.table} (path PRIMARY KEY, stamp, facts)")
            query = f"SELECT facts FROM {self.table} WHERE path = ? AND stamp = ?"
            facts: list[str | OSError] = []
            new: list[tuple[int, tuple[bytes, str]]] = []
            for index, path in enumerate(paths):
                try:
                    row = (os.fsencode(path), stamp_of(path))
                except OSError as error:
                    facts.append(error.with_traceback(None))
                    continue
                facts.append((db.execute(query, row).fetchone() or [""])[0])
                if not facts[-1]:
                    new.append((index, row))
            if most is not None and len(new) > most:
                return facts
            console = Console(stderr=True)
            quiet = len(new) < CHUNK or not console.is_terminal
            starts = track(
                range(0, len(new), CHUNK), "Reading", console=console, transient=True, disable=quiet
            )
            with ThreadPoolExecutor(min(MOST_THREADS, os.cpu_count() or 1)) as threads:
                for chunk in (new[start : start + CHUNK] for start in starts):
                    found = threads.map(self._try, [paths[index] for index, _ in chunk])
                    for (index, _), own in zip(chunk, found, strict=True):
                        facts[index] = own
                    rows = [(*row, facts[i]) for i, row in chunk if isinstance(facts[i], str)]
                    with db:
                        db.executemany(f"REPLACE INTO {self.table} VALUES (?, ?, ?)", rows)
        return facts

    def _try(self, path: Path) -> str | OSError:
        try:
            return self.read(path)
        except OSError as error:
            return error.with_traceback(None)
