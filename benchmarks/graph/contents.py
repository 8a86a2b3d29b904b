"""Knows the files and folders that a user names by what is in them."""

import os
from collections.abc import Sequence
from pathlib import Path

from benchmarks.graph.code import digest
from benchmarks.graph.digests import FileFacts, file_digest
from methods.errors import InputError


class Contents:
    def __init__(self, cache: Path) -> None:
        self.cache, self.facts = cache, FileFacts(cache, "model_files", file_digest)
        self._found: dict[Path, str] = {}

    def of(self, path: Path) -> str:
        """A digest of a file, or of a folder's files and their names. Hidden ones do not count."""
        if path not in self._found:
            self._found[path] = digest(repr(self._read(path.expanduser())))
        return self._found[path]

    def of_files(self, files: Sequence[Path]) -> list[str]:
        """Each one's digest. Raises InputError if one cannot be read."""
        digests = []
        for own in self.facts.of(files):
            if isinstance(own, OSError):
                raise InputError(f"{own.filename} cannot be read ({own.strerror})")
            digests.append(own)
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
