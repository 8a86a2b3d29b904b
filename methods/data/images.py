"""Labelled images, read only when they are needed."""

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Protocol

from cachetools import LRUCache, cached
from PIL import Image, ImageOps

from methods.data.decoding import decode


class Picture(Protocol):
    """Hashable, and small enough to send between processes."""

    def __hash__(self) -> int: ...

    @property
    def identity(self) -> str:
        """Changes whenever the pixels may have changed, and says nothing of where they are."""

    def open(self) -> Image.Image:
        """The pixels, in RGB."""


@dataclass(frozen=True, slots=True)
class ImageFile:
    path: Path
    identity: str
    strip: int = 0
    """Rows of pixels at the bottom that are no part of the picture."""

    def __str__(self) -> str:
        return str(self.path)

    def open(self) -> Image.Image:
        return self.open_reduced(None)[0]

    def open_reduced(self, side: int | None) -> tuple[Image.Image, tuple[int, int]]:
        """Perhaps smaller, down to `side`, which a JPEG decodes far faster; and its full size."""
        image, (width, height) = decode(self.path, side)
        if self.strip:
            rows = math.ceil(self.strip * image.height / height)
            image = image.crop((0, 0, image.width, image.height - rows))
        return image, (width, height - self.strip)


def open_reduced(picture: Picture, side: int) -> tuple[Image.Image, tuple[int, int]]:
    """The picture, smaller if that is quicker but not below `side`; and its full size."""
    if isinstance(picture, ImageFile):
        return picture.open_reduced(side)
    image = picture.open()
    return image, image.size


def reduced(image: Image.Image, size: int | None) -> Image.Image:
    """Returns the image with its shorter side at most `size`."""
    if size is None or min(image.size) <= size:
        return image
    return ImageOps.cover(image, (size, size), Image.Resampling.BICUBIC)


@cached(
    LRUCache(256 * 2**20, getsizeof=lambda entry: 4 * entry[0].width * entry[0].height), lock=Lock()
)
def _remembered(picture: Picture, size: int) -> tuple[Image.Image, tuple[int, int]]:
    image, full_size = open_reduced(picture, 2 * size)
    return reduced(image, 2 * size), full_size


def load(picture: Picture, size: int) -> Image.Image:
    """The picture, remembered, and no larger than crops of `size` pixels need. Do not edit it."""
    return _remembered(picture, size)[0]


def forget() -> None:
    """Empties the cache of decoded images, so that a timing starts cold."""
    _remembered.cache_clear()


def original_size(picture: Picture, size: int) -> tuple[int, int]:
    """Its width and height before `load` reduced it."""
    return _remembered(picture, size)[1]


def square(image: Image.Image, size: int) -> Image.Image:
    """Centre crop, then resize."""
    return ImageOps.fit(image, (size, size), Image.Resampling.BICUBIC)


def load_square(picture: Picture, size: int) -> Image.Image:
    """Returns the picture's central square in RGB, resized to `size` pixels a side."""
    return square(load(picture, size), size)


@dataclass(frozen=True)
class Category:
    name: str
    meta: str
    """The broader class that prompts may use instead: "dog" for "bulldog"."""
    folder: str = ""
    """In the user's own data, its folder's name or its label, as it was written."""
    code: str = ""
    """In a published dataset, what its files call it, such as `n01440764`."""
    article: str = ""
    """The word before its name in prompts. By default it is "a" or "an", as English has it."""

    @property
    def title(self) -> str:
        return self.folder or self.name


@dataclass(frozen=True)
class ImageSet:
    pictures: tuple[Picture, ...]
    labels: tuple[int, ...]
    captions: tuple[str, ...]
    """Empty where an image has none."""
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

    @cached_property
    def present(self) -> list[list[int]]:
        """The same, without the classes that have none."""
        return [indices for indices in self.members if indices]

    @property
    def counts(self) -> list[int]:
        return [len(indices) for indices in self.members]

    def without(self, indices: Container[int]) -> ImageSet:
        return self.subset([index for index in range(len(self)) if index not in indices])

    def subset(self, indices: Sequence[int]) -> ImageSet:
        return replace(
            self,
            pictures=tuple(self.pictures[i] for i in indices),
            labels=tuple(self.labels[i] for i in indices),
            captions=tuple(self.captions[i] for i in indices),
        )
