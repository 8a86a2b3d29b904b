"""The files that describe an output: what it held when it was finished, and what made it."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from benchmarks.engine.code import Code, digest
from benchmarks.engine.contents import FileCache, file_digest, stamp_of
from benchmarks.files import write_text

MANIFEST, SUMMARY, ORIGIN = ".seal.json", "stage.json", ".origin.json"
BOOKKEEPING = (MANIFEST, SUMMARY, ORIGIN)
"""The files of an output that describe it, and are no part of its content."""


class Manifest(BaseModel, frozen=True):
    format: Literal[1] = 1
    inputs: Mapping[str, str]
    """The version of each upstream output, by its key."""
    files: Mapping[str, tuple[str, str]]
    """Each one's digest, and the stamp that it had then."""

    @classmethod
    def of(cls, folder: Path, inputs: Mapping[str, str]) -> Self:
        paths = sorted(path for path in folder.rglob("*") if path.is_file())
        files = {p.relative_to(folder).as_posix(): (file_digest(p), stamp_of(p)) for p in paths}
        return cls(inputs=inputs, files=files)

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / MANIFEST).read_bytes())

    def write(self, folder: Path) -> None:
        write_text(folder / MANIFEST, self.model_dump_json())

    @property
    def version(self) -> str:
        """A digest of the content. On a GPU, two runs of one key may give two versions."""
        content = [(name, file[0]) for name, file in self.files.items() if name not in BOOKKEEPING]
        return digest(repr((content, sorted(self.inputs.items()))))


def intact_manifest(folder: Path) -> Manifest | None:
    """Its manifest, if no file has changed. Only files whose stamp has moved are read again."""
    try:
        manifest = Manifest.read(folder)
        files = {}
        for name, (content, stamp) in manifest.files.items():
            now = stamp_of(os.path.join(folder, name))  # noqa: PTH118 - there may be millions
            if now != stamp and file_digest(folder / name) != content:
                return None
            files[name] = (content, now)
    except FileNotFoundError, ValidationError:
        return None
    if files != manifest.files:  # The stamps have moved, as they do in a copy.
        manifest.model_copy(update={"files": files}).write(folder)
    return manifest


class Brief(BaseModel, frozen=True):
    """A manifest without its list of images, which takes too long to read in every run."""

    inputs: Mapping[str, str]
    version: str
    bookkeeping: Mapping[str, str]
    """Each one's digest."""


def intact_briefs(folders: Sequence[Path]) -> dict[Path, Brief]:
    """Those of the outputs, all of one cache, whose bookkeeping has not changed."""
    if not folders:
        return {}
    remembered = FileCache(folders[0].parents[1], "briefs", _brief_of)
    briefs = {}
    for folder, text in zip(folders, remembered.of([f / MANIFEST for f in folders]), strict=True):
        if text and isinstance(text, str):
            brief = Brief.model_validate_json(text)
            with suppress(FileNotFoundError):
                if all(file_digest(folder / n) == had for n, had in brief.bookkeeping.items()):
                    briefs[folder] = brief
    return briefs


def _brief_of(path: Path) -> str:
    """Empty if the manifest is damaged."""
    try:
        manifest = Manifest.read(path.parent)
    except ValidationError:
        return ""
    digests = {name: file[0] for name, file in manifest.files.items() if name in BOOKKEEPING}
    return Brief(
        inputs=manifest.inputs, version=manifest.version, bookkeeping=digests
    ).model_dump_json()


class Origin(BaseModel, frozen=True):
    """The code that made an output or a checkpoint."""

    release: str
    code: Mapping[str, str]
    """Each definition's digest, by `module:name`."""
    libraries: Mapping[str, str]
    inputs: Sequence[str]
    """The keys of the outputs that it was made from."""
    is_costly: bool
    """Whether its kind is costly at full size, however long this one took."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / ORIGIN).read_bytes())

    def write(self, folder: Path) -> None:
        write_text(folder / ORIGIN, self.model_dump_json())

    def changes(self, code: Code) -> list[str]:
        """What differs in `code`: libraries, then definitions that are edited, new or gone."""
        libraries = [
            f"{name} {self.libraries[name]} (now {now})"
            for name, now in code.libraries.items()
            if self.libraries.get(name, now) != now
        ]
        before, after = set(self.code.values()), set(code.parts.values())
        new = {name for name, part in code.parts.items() if part not in before}
        gone = {name for name, part in self.code.items() if part not in after}
        return [*libraries, *sorted(new | gone)] or ["what its code imports"]
