"""Reads each photo once before any work, for its soundness, its digest and a thumbnail."""

import stat
from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from benchmarks.engine.contents import DIGITS, FileCache, file_digest
from methods.data.decoding import MAX_PIXELS, MENDED, decode
from methods.data.images import ImageFile, ImageSet, Picture
from methods.errors import InputError

MAX_BYTES = 1000 * 10**6
THUMBNAIL = 32
WHOLE, CUT_SHORT = "+", "-"
"""What is known of a photo is its digest, then one of these marks, then its thumbnail."""
NAMED = 10
AT_ONCE = 4096


class Photos:
    """Checks photos. If over `most_new` files are new, as in a large dry run, none is read."""

    def __init__(self, cache: Path, most_new: int | None = None) -> None:
        self.cache, self.most_new = cache, most_new
        self.facts = FileCache(cache, "photos_2", _inspect)
        self.cut_short: set[Path] = set()
        """The JPEG files that lack their last bytes, and are used all the same."""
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
        found = self.facts.of([file.path for file in files.values()], self.most_new, DIGITS + 1)
        for (index, file), facts in zip(files.items(), found, strict=True):
            if isinstance(facts, OSError):
                problems[index] = (file.path, problem_of(facts))
                continue
            identity = facts[:DIGITS]
            self.unread += not identity
            if not identity:
                identity = str(file.path)
            elif file.strip:
                identity += f"-{file.strip}"
            pictures[index] = ImageFile(file.path, identity, file.strip)
            if facts.endswith(CUT_SHORT):
                self.cut_short.add(file.path)
        images = replace(images, pictures=tuple(pictures))
        if problems:
            images = images.without(problems)
        return images, list(problems.values())

    def checked(self, images: ImageSet) -> ImageSet:
        """The images with their identities. One that is unreadable raises InputError."""
        if id(images) not in self._checked:
            readable, problems = self.survey(images)
            if problems:
                raise InputError(describe_problems(problems))
            self._checked[id(images)] = (images, readable)  # Kept, so that its id is not reused.
        return self._checked[id(images)][1]

    def thumbnails(self, files: Sequence[ImageFile]) -> np.ndarray:
        """[files, side, side, 3]. Each is the whole of a checked photo, squeezed to a square."""
        thumbnails = np.zeros((len(files), THUMBNAIL, THUMBNAIL, 3), np.uint8)
        for start in range(0, len(files), AT_ONCE):
            paths = [file.path for file in files[start : start + AT_ONCE]]
            for row, (path, facts) in enumerate(zip(paths, self.facts.of(paths), strict=True)):
                if isinstance(facts, OSError):
                    raise InputError(describe_problems([(path, problem_of(facts))]))
                pixels = np.frombuffer(b64decode(facts[DIGITS + 1 :]), np.uint8)
                thumbnails[start + row] = pixels.reshape(thumbnails.shape[1:])
        return thumbnails


def describe_problems(problems: Sequence[tuple[Path, str]]) -> str:
    lines = [f"{path} {problem}" for path, problem in problems[:NAMED]]
    if len(problems) == 1:
        return f"{lines[0]}. Replace it, or remove it from your data."
    more = "; `data --json` lists all" if len(problems) > NAMED else ""
    heading = f"{len(problems):,} images cannot be used{more}. Replace or remove them."
    return "\n  ".join([heading, *lines])


def problem_of(error: OSError) -> str:
    if isinstance(error, FileNotFoundError):
        return "is missing"
    if isinstance(error, UnidentifiedImageError):
        return "cannot be read (it is in no format that Pillow knows)"
    return f"cannot be read ({error.strerror or error})"


def open_photo(path: Path, side: int) -> Image.Image:
    """The photo, perhaps reduced as far as `side`. Whatever is wrong with it raises OSError."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise OSError("it is not a file")
    if status.st_size > MAX_BYTES:
        raise OSError(f"it is over the limit of {MAX_BYTES // 10**6:,} MB")
    try:
        return decode(path, side)[0]
    except Image.DecompressionBombError:
        raise OSError(f"it is over the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except OSError:
        raise
    except Exception as error:  # Pillow's decoders fail on damaged files in many ways
        raise OSError(str(error)) from error


def _inspect(path: Path) -> str:
    image = open_photo(path, 4 * THUMBNAIL)
    small = image.resize((THUMBNAIL, THUMBNAIL), Image.Resampling.BOX)
    mark = CUT_SHORT if image.info.get(MENDED) else WHOLE
    return file_digest(path) + mark + b64encode(small.tobytes()).decode()
