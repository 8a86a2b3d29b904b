"""Synthetic images: what is asked for, and the manifest of what was made."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from methods.data.images import ImageFile

MANIFEST = "pool.jsonl"
REQUESTS = "requests.jsonl"


@dataclass(frozen=True)
class Request:
    source: int
    """The index of a training image."""
    target: int
    """The class that the new image should show."""
    prompt: str
    seed: int


class PoolImage(BaseModel, frozen=True):
    file: Path
    request: Request
    weight: float
    """The target class's share of the label."""
    scores: dict[str, float]
    kept: bool = True

    @property
    def picture(self) -> ImageFile:
        # A pool's folder is named by the hash of all that made it, so its path is its identity.
        return ImageFile(self.file, "/".join(self.file.parts[-2:]))


_REQUEST = TypeAdapter(Request)


def write_requests(folder: Path, requests: Iterable[Request]) -> None:
    with (folder / REQUESTS).open("wb") as file:
        file.writelines(_REQUEST.dump_json(request) + b"\n" for request in requests)


def read_requests(folder: Path, start: int, stop: int) -> list[Request]:
    with (folder / REQUESTS).open("rb") as file:
        return [_REQUEST.validate_json(line) for line in islice(file, start, stop)]


def write_pool(folder: Path, images: Iterable[PoolImage]) -> None:
    """Files are named relative to the manifest, so that a cache can move."""
    with (folder / MANIFEST).open("w", encoding="utf-8") as manifest:
        for image in images:
            file = Path(os.path.relpath(image.file, folder))
            print(image.model_copy(update={"file": file}).model_dump_json(), file=manifest)


def read_pool(folder: Path) -> list[PoolImage]:
    with (folder / MANIFEST).open(encoding="utf-8") as manifest:
        images = [PoolImage.model_validate_json(line) for line in manifest]
    return [
        image.model_copy(update={"file": Path(os.path.normpath(folder / image.file))})
        for image in images
    ]
