"""Reads each photo once before any work, for its soundness, its digest and a perceptual hash."""

import stat
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from benchmarks.engine.contents import FileCache, file_digest
from methods.data.images import MAX_PIXELS, ImageFile, ImageSet, Picture
from methods.errors import InputError

MAX_BYTES = 1000 * 10**6
HASH_SIDE, HASH_BYTES = 12, 18
FLAT = 2
"""Below this deviation in grey an image has no shapes, and its hash would be noise."""
NAMED = 10


class Photos:
    """Checks photos. If over `most_new` files are new, as in a large dry run, none is read."""

    def __init__(self, cache: Path, most_new: int | None = None) -> None:
        self.cache, self.most_new = cache, most_new
        self.facts = FileCache(cache, "photos_1", _inspect)
        self.looks: dict[str, bytes] = {}
        """Each identity's perceptual hash and thumbnail. It is empty for a flat image."""
        self.unread = 0
        self._checked: dict[int, tuple[ImageSet, ImageSet]] = {}

    def survey(self, images: ImageSet) -> tuple[ImageSet, list[tuple[Path, str]]]:
        """The readable images, each with its identity, and what is wrong with the others."""
        files = {
            index: picture
            for index, picture in enumerate(images.pictures)
            if isinstance(picture, ImageFile) and not picture.identity
        }
        if not files:
            return images, []
        pictures: list[Picture] = list(images.pictures)
        problems: dict[int, tuple[Path, str]] = {}
        found = self.facts.of([file.path for file in files.values()], self.most_new)
        for (index, file), facts in zip(files.items(), found, strict=True):
            if isinstance(facts, OSError):
                problems[index] = (file.path, _problem(facts))
                continue
            identity, _, look = facts.partition(" ")
            self.unread += not identity
            if not identity:
                identity = str(file.path)
            elif file.strip:
                identity += f"-{file.strip}"
            pictures[index] = ImageFile(file.path, identity, file.strip)
            self.looks[identity] = bytes.fromhex(look)
        images = replace(images, pictures=tuple(pictures))
        if problems:
            images = images.subset([i for i in range(len(images)) if i not in problems])
        return images, list(problems.values())

    def checked(self, images: ImageSet) -> ImageSet:
        """The images with their identities. One that is unreadable raises InputError."""
        if id(images) not in self._checked:
            readable, problems = self.survey(images)
            if problems:
                raise InputError(describe_problems(problems))
            self._checked[id(images)] = (images, readable)  # Kept, so that its id is not reused.
        return self._checked[id(images)][1]


def describe_problems(problems: Sequence[tuple[Path, str]]) -> str:
    lines = [f"{path} {problem}" for path, problem in problems[:NAMED]]
    if len(problems) == 1:
        return f"{lines[0]}. Replace it, or remove it from your data."
    more = "; `data --json` lists all" if len(problems) > NAMED else ""
    heading = f"{len(problems):,} images cannot be used{more}. Replace or remove them."
    return "\n  ".join([heading, *lines])


def _problem(error: OSError) -> str:
    if isinstance(error, FileNotFoundError):
        return "is missing"
    if isinstance(error, UnidentifiedImageError):
        return "cannot be read (it is in no format that Pillow knows)"
    return f"cannot be read ({error.strerror or error})"


def _inspect(path: Path) -> str:
    import imagehash  # It imports scipy, which a rerun does not need.

    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise OSError("it is not a file")
    if status.st_size > MAX_BYTES:
        raise OSError(f"it is over the limit of {MAX_BYTES // 10**6:,} MB")
    try:
        image = ImageFile(path, "").open_reduced(8 * HASH_SIDE)[0]
    except Image.DecompressionBombError:
        raise OSError(f"it is over the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except OSError:
        raise
    except Exception as error:  # Pillow's decoders fail on damaged files in many ways
        raise OSError(str(error)) from error
    small, look = image.resize((4 * HASH_SIDE,) * 2, reducing_gap=3), b""
    if np.std(np.asarray(small.convert("L"))) >= FLAT:
        bits = imagehash.phash(small, HASH_SIDE).hash
        look = np.packbits(bits).tobytes() + small.reduce(HASH_SIDE).tobytes()
    return f"{file_digest(path)} {look.hex()}"
