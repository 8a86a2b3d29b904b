"""Reads the user's data, of whichever kind, into splits that share one list of classes."""

import unicodedata
from dataclasses import replace
from pathlib import Path

from benchmarks.datasets.custom.folder import read_folder
from benchmarks.datasets.custom.listing import Listing, OwnData, Photo
from benchmarks.datasets.custom.table import SUFFIXES, read_table
from benchmarks.datasets.dataset import photo_set
from benchmarks.datasets.names import readable
from benchmarks.files import printable
from methods.data.images import Category, ImageSet
from methods.errors import InputError

HUGGING_FACE_FILES = ("dataset_dict.json", "state.json", "data/*.parquet")


def read_source(
    source: Path | str, settings: OwnData, cache: Path, only_train: bool = False
) -> tuple[dict[str, ImageSet], list[str]]:
    """The splits, in the order train, val, test, and notes on what was left out."""
    listing = _listing(source, settings, cache, only_train)
    wanted = ("train",) if only_train else ("train", "val", "test")
    splits = {name: listing.splits[name] for name in wanted if name in listing.splits}
    # The training split's spelling wins, since `augment` names its folders by it.
    given = dict.fromkeys(photo.label for name in reversed(splits) for photo in splits[name])
    for label in given:
        if printable(label) != label:
            raise InputError(
                f"The name of the class '{printable(label)}' in {printable(source)} is not UTF-8, "
                "so its letters cannot be known. Rename it."
            )
    spellings = dict(sorted({_composed(label): label for label in given}.items()))
    classes = [Category(readable(name), "", label) for name, label in spellings.items()]
    numbers = {name: number for number, name in enumerate(spellings)}

    def image_set(photos: list[Photo]) -> ImageSet:
        # Neither the order of rows nor a repeated one changes anything.
        rows = {(numbers[_composed(photo.label)], photo.path): photo.caption for photo in photos}
        order = sorted(rows, key=lambda row: (row[0], row[1].parts))
        images = photo_set(((path, label) for label, path in order), classes)
        return replace(images, captions=tuple(rows[row] for row in order))

    return {name: image_set(photos) for name, photos in splits.items()}, listing.notes


def _listing(source: Path | str, settings: OwnData, cache: Path, only_train: bool) -> Listing:
    try:
        if isinstance(source, str) or any(any(source.glob(f)) for f in HUGGING_FACE_FILES):
            # It is slow to import.
            from benchmarks.datasets.custom.hugging_face import read_hugging_face

            return read_hugging_face(source, settings, cache)
        if not source.is_file():
            return read_folder(source, only_train)
    except PermissionError as error:
        raise InputError(f"{error.filename} cannot be read ({error.strerror}).") from error
    if source.suffix.lower() not in SUFFIXES:
        raise InputError(f"{source} is no table of labels. Save it as {' or '.join(SUFFIXES)}.")
    return read_table(source, settings)


def _composed(label: str) -> str:
    return unicodedata.normalize("NFC", label)
