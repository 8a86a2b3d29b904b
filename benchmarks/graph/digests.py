"""Digests of files' content, remembered so that a rerun reads nothing twice."""

import hashlib
import os
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path


class FileDigests:
    def __init__(self, cache: Path) -> None:
        self.database = cache / "digests.db"

    def of(self, paths: Sequence[Path], check: Callable[[Path], None] | None = None) -> list[str]:
        """`check` is run on each file that is new or has changed, and may raise."""
        self.database.parent.mkdir(parents=True, exist_ok=True)
        digests, new = [], []
        with closing(sqlite3.connect(self.database, timeout=60)) as db, db:
            db.execute("CREATE TABLE IF NOT EXISTS files (path PRIMARY KEY, stamp, digest)")
            for path in paths:
                stat = path.stat()
                # The change time catches a file that was replaced with its old time restored.
                row = (os.fsencode(path), f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}")
                query = "SELECT digest FROM files WHERE path = ? AND stamp = ?"
                if known := db.execute(query, row).fetchone():
                    digests.append(known[0])
                    continue
                if check:
                    check(path)
                with path.open("rb") as file:
                    digests.append(hashlib.file_digest(file, "sha256").hexdigest()[:32])
                new.append((*row, digests[-1]))
            db.executemany("REPLACE INTO files VALUES (?, ?, ?)", new)
        return digests
