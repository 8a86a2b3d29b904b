"""Labelled images, read only when they are needed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Protocol

from cachetools import LRUCache, cached
from PIL import Image, ImageOps


class Picture(Protocol):
    """Hashable, and small enough to send between processes."""

    @property
    def identity(self) -> str:
        """Changes whenever the pixels may have changed, and says nothing of where they are."""

    def open(self) -> Image.Image:
        """The pixels, in RGB."""


@dataclass(frozen=True)
class ImageFile:
    path: Path
    identity: str

    def open(self) -> Image.Image:
        with Image.open(self.path) as image:
            return ImageOps.exif_transpose(image).convert("RGB")


@cached(LRUCache(256 * 2**20, getsizeof=lambda image: 4 * image.width * image.height))
def load(picture: Picture, size: int) -> Image.Image:
    """The picture, remembered, and no larger than crops of `size` pixels need. Do not edit it."""
    image = picture.open()
    if min(image.size) <= 2 * size:
        return image
    return ImageOps.cover(image, (2 * size, 2 * size), Image.Resampling.BICUBIC)


def square(image: Image.Image, size: int) -> Image.Image:
    """Centre crop, then resize."""
    return ImageOps.fit(image, (size, size), Image.Resampling.BICUBIC)


def load_square(picture: Picture, size: int) -> Image.Image:
    return square(load(picture, size), size)


@dataclass(frozen=True)
class Category:
    name: str
    meta: str
    """The broader class that prompts may use instead: "dog" for "bulldog"."""


@dataclass(frozen=True)
class ImageSet:
    pictures: tuple[Picture, ...]
    labels: tuple[int, ...]
    captions: tuple[str, ...]
    classes: tuple[Category, ...]

    def __len__(self) -> int:
        return len(self.pictures)

    @cached_property
    def members(self) -> list[list[int]]:
        """The indices of each class's images."""
        members: list[list[int]] = [[] for _ in self.classes]
        for index, label in enumerate(self.labels):
            members[label].append(index)
        return members

    @property
    def counts(self) -> list[int]:
        return [len(indices) for indices in self.members]

    def subset(self, indices: Sequence[int]) -> "ImageSet":
        return replace(
            self,
            pictures=tuple(self.pictures[i] for i in indices),
            labels=tuple(self.labels[i] for i in indices),
            captions=tuple(self.captions[i] for i in indices),
        )
