"""Synthetic images: what is asked for, and the manifest of what was made."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from methods.data.images import ImageFile

MANIFEST = "pool.jsonl"


@dataclass(frozen=True)
class Request:
    source: int
    """The index of a training image."""
    target: int
    """The class that the new image should show."""
    prompt: str
    seed: int
    variant: int = 0
    """Its number among those of its class or, where each image gets as many, of its source."""


class PoolImage(BaseModel, frozen=True):
    file: Path
    request: Request
    weight: float
    """The target class's share of the label."""
    scores: dict[str, float]
    kept: bool = True
    other: int | None = None
    """The class with the rest of the label, if another tool made it. Its source may be -1."""

    @property
    def picture(self) -> ImageFile:
        return pool_picture(self.file)


def image_file(shard: Path, number: int) -> Path:
    return shard / f"{number:07}.png"


def pool_picture(file: Path) -> ImageFile:
    # A shard's folder is named by the hash of all that made it, so its path is its identity.
    return ImageFile(file, "/".join(file.parts[-2:]))


def write_pool(folder: Path, images: Iterable[PoolImage]) -> None:
    """Files are named relative to the manifest, so that a cache can move."""
    with (folder / MANIFEST).open("w", encoding="utf-8") as manifest:
        for image in images:
            file = Path(os.path.relpath(image.file, folder))
            print(image.model_copy(update={"file": file}).model_dump_json(), file=manifest)


def iter_pool(folder: Path) -> Iterator[PoolImage]:
    """One at a time, since a pool may have millions."""
    with (folder / MANIFEST).open(encoding="utf-8") as manifest:
        for image in map(PoolImage.model_validate_json, manifest):
            yield image.model_copy(update={"file": Path(os.path.normpath(folder / image.file))})


def read_pool(folder: Path) -> list[PoolImage]:
    return list(iter_pool(folder))
