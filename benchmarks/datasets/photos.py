"""From a list of photo files to an image set, checking each file on the way."""

from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from benchmarks.graph.digests import FileDigests
from methods.data.images import Category, ImageFile, ImageSet
from methods.errors import InputError


def photo_set(
    paths: Sequence[Path], labels: Sequence[int], classes: Sequence[Category], digests: FileDigests
) -> ImageSet:
    if missing := [path for path in paths if not path.is_file()]:
        raise InputError(
            f"{len(missing):,} of the dataset's images are missing, such as {missing[0]}. "
            "Unpack the whole archive again."
        )
    pictures = tuple(map(ImageFile, paths, digests.of(paths, check=_check_readable)))
    return ImageSet(pictures, tuple(labels), ("",) * len(paths), tuple(classes))


def _check_readable(path: Path) -> None:
    try:
        ImageFile(path, "").open()
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read as an image ({error}). Replace it.") from error
