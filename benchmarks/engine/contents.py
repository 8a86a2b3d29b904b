"""Digests of files and folders, remembered so that a rerun reads nothing twice."""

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

from benchmarks.engine.code import digest
from methods.errors import InputError

CHUNK = 512
"""Files between two commits, which is all that an interruption loses."""
MOST_THREADS = 16
DATABASE = "digests.db"
DIGITS = 32
"""How many digits of a file's SHA-256 are kept."""


class Contents:
    """Identifies the files and folders that settings name by what is in them."""

    def __init__(self, cache: Path) -> None:
        self.cache, self.facts = cache, FileCache(cache, "model_files", file_digest)
        self._found: dict[Path, str] = {}

    def of(self, path: Path) -> str:
        """A digest of a file, or of a folder's files and their names. Hidden ones do not count."""
        if path not in self._found:
            self._found[path] = digest(repr(self._read(path.expanduser())))
        return self._found[path]

    def of_files(self, files: Sequence[Path]) -> list[str]:
        """Each one's digest. Raises InputError if one cannot be read."""
        digests = []
        for result in self.facts.of(files):
            if isinstance(result, OSError):
                raise InputError(f"{result.filename} cannot be read ({result.strerror})")
            digests.append(result)
        return digests

    def _read(self, path: Path) -> object:
        if path.is_file():
            return path.suffix, self.of_files([path.resolve()])
        if not path.is_dir():
            return str(path)  # It may be something that the method will write.
        if self.cache.is_relative_to(folder := path.resolve()):
            raise InputError(
                f"The folder {path} is an input, and holds the cache, so every run would change "
                "it. Name a folder that holds only the input."
            )
        files = _files_below(folder)
        return [file.relative_to(folder).as_posix() for file in files], self.of_files(files)


def _files_below(folder: Path) -> list[Path]:
    files, seen = list[Path](), set[str]()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:  # A link has led back up.
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if _counts(name))
        files += (Path(parent, name) for name in sorted(names) if _counts(name))
    return [file for file in files if file.is_file()]


def _counts(name: str) -> bool:
    return not name.startswith(".") and name != "__pycache__"


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:DIGITS]


def stamp_of(path: Path | str) -> str:
    """Changes when the file does, even if its time of modification is restored."""
    stat = os.stat(path)  # noqa: PTH116
    return f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"


class FileCache:
    """Remembers the text that `read` gives for each file, in a `table` of the cache's database."""

    def __init__(self, cache: Path, table: str, read: Callable[[Path], str]) -> None:
        self.database, self.table, self.read = cache / DATABASE, table, read

    def of(
        self, paths: Sequence[Path], most: int | None = None, length: int | None = None
    ) -> list[str | OSError]:
        """Each file's text or error. If over `most` files are new, those get an empty text.

        With a `length`, only so much of the start of each text is returned.
        """
        self.database.parent.mkdir(parents=True, exist_ok=True)
        try:
            return self._of(paths, most, length)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_FULL:
                raise OSError(errno.ENOSPC, str(error), str(self.database)) from error
            if error.sqlite_errorcode not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise
        self.database.unlink()  # All of it can be read again.
        return self._of(paths, most, length)

    def _of(
        self, paths: Sequence[Path], most: int | None, length: int | None
    ) -> list[str | OSError]:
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
                facts.append((db.execute(query, row).fetchone() or [""])[0][:length])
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
                    rows = []
                    for (index, row), result in zip(chunk, found, strict=True):
                        if isinstance(result, str):
                            rows.append((*row, result))
                            result = result[:length]
                        facts[index] = result
                    with db:
                        db.executemany(f"REPLACE INTO {self.table} VALUES (?, ?, ?)", rows)
        return facts

    def _try(self, path: Path) -> str | OSError:
        try:
            return self.read(path)
        except OSError as error:
            return error.with_traceback(None)
