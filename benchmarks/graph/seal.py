"""What a stage's folder held when it was finished, and what it was made from."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from benchmarks.files import write_text
from benchmarks.graph.code import digest
from benchmarks.graph.digests import file_digest, stamp_of

SEAL, SUMMARY, ORIGIN = ".seal.json", "stage.json", ".origin.json"
BOOKKEEPING = (SEAL, SUMMARY, ORIGIN)
"""The files of an output that tell of it, and are no part of it."""


class Seal(BaseModel, frozen=True):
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
        return cls.model_validate_json((folder / SEAL).read_bytes())

    def write(self, folder: Path) -> None:
        write_text(folder / SEAL, self.model_dump_json())

    @property
    def version(self) -> str:
        """A key names a recipe, and this names its outcome: on a GPU, two tries may differ."""
        content = [(name, own) for name, (own, _) in self.files.items() if name not in BOOKKEEPING]
        return digest(repr((content, sorted(self.inputs.items()))))


def intact(folder: Path) -> Seal | None:
    """Its seal, if no file has changed. Only files whose stamp has moved are read again."""
    try:
        seal = Seal.read(folder)
        files = {}
        for name, (content, stamp) in seal.files.items():
            now = stamp_of(os.path.join(folder, name))  # noqa: PTH118 - there may be millions
            if now != stamp and file_digest(folder / name) != content:
                return None
            files[name] = (content, now)
    except (FileNotFoundError, ValidationError):
        return None
    if files != seal.files:  # as after a copy
        seal.model_copy(update={"files": files}).write(folder)
    return seal
