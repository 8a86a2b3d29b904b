"""The user's photos in a folder for each class, with any captions in a `metadata.jsonl`."""

import os
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.datasets.custom.listing import SPLITS, Listing, Photo
from benchmarks.datasets.custom.rows import CAPTIONS, json_rows
from benchmarks.datasets.custom.table import SUFFIXES as TABLES
from methods.errors import InputError

METADATA = "metadata.jsonl"
POOL_FORMAT = 1
"""The format of the rows that `augment` writes there. Rows without `pool_format` have 1."""
SHEET = "sheet.png"
"""`augment` leaves one beside its class folders."""
# The last few are listed so that they are refused by name, and not passed over in silence.
SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".bmp", ".gif", ".tif", ".tiff"),
    *(".ppm", ".pgm", ".jp2", ".heic", ".heif", ".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw"),
}


def read_captions(tables: Sequence[Path], images: Sequence[Path]) -> tuple[str, ...]:
    """One for each image; empty where no row gives one."""
    captions = dict.fromkeys(map(_spelling, images), "")
    for table in tables:
        for place, row in json_rows(table):
            text = next((row[column] for column in CAPTIONS if row.get(column) is not None), "")
            if not isinstance(text, str) or not isinstance(name := row.get("filename"), str):
                raise InputError(f'{place}: write {{"file_name": "class/a.jpg", "text": "..."}}.')
            image, text = table.parent / name.strip().replace("\\", "/"), " ".join(text.split())
            if (key := _spelling(image)) not in captions:
                if not image.is_file():  # One that exists is of another split.
                    raise InputError(f"{place}: there is no {image}. Correct or remove the row.")
            elif captions[key] and text and captions[key] != text:
                raise InputError(f"{place}: {name} has another caption already. Keep one.")
            elif text:
                captions[key] = text
    return tuple(captions[_spelling(image)] for image in images)


def _spelling(path: Path) -> str:
    """macOS stores accents apart from their letters, and editors do not."""
    return unicodedata.normalize("NFC", os.path.normpath(path))


def _visible(folder: Path) -> list[Path]:
    return sorted(
        p for p in folder.iterdir() if not p.name.startswith(".") and p.name != "__MACOSX"
    )


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.is_dir()


def _images_below(folder: Path, above: frozenset[str] = frozenset()) -> Iterator[Path]:
    if (real := os.path.realpath(folder)) not in above:  # A link may lead back up.
        for path in _visible(folder):
            if path.is_dir():
                yield from _images_below(path, above | {real})
            elif _is_image(path):
                yield path


def _split_folders(root: Path) -> dict[Path, str]:
    """Each split's folder, with its name. One folder called `train` among others is a class."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Name one that holds a folder for each class.")
    folders = [path for path in _visible(root) if path.is_dir()]
    named = {path: SPLITS[path.name.lower()] for path in folders if path.name.lower() in SPLITS}
    if len(named) < 2 and not (named and len(folders) == 1):
        return {root: "train"}
    if "train" not in named.values():
        raise InputError(f"{root} has {' and '.join(p.name for p in named)}, but no train folder.")
    return named


def _classes_in(folder: Path) -> dict[str, list[Path]]:
    """Each class's images, in torchvision's order of classes. An empty folder is no class."""
    entries = _visible(folder)
    if loose := [path for path in entries if _is_image(path) and path.name != SHEET]:
        tables = [p for p in (*entries, *_visible(folder.parent)) if p.suffix.lower() in TABLES]
        raise InputError(
            f"{loose[0]} is in no class. Put each photo in a folder named for its class, or name "
            f"a table of labels{f' such as {tables[0]}' if tables else ''} in place of the folder."
        )
    classes = {path.name: list(_images_below(path)) for path in entries if path.is_dir()}
    return {name: images for name, images in classes.items() if images}


def class_folders(root: Path) -> dict[str, list[Path]]:
    """Each class's training images."""
    classes: dict[str, list[Path]] = {}
    for photo in read_folder(root, only_train=True, with_captions=False).splits["train"]:
        classes.setdefault(photo.label, []).append(photo.path)
    return classes


def read_folder(root: Path, only_train: bool = False, with_captions: bool = True) -> Listing:
    listing, folders = Listing(), _split_folders(root)
    for folder, split in folders.items():
        if split != "train" and only_train:
            continue
        entries = _visible(folder)
        if split != "train" and entries and not any(path.is_dir() for path in entries):
            listing.notes.append(f"{folder.name}/ has no class folders, so it is not used.")
            continue
        found = _classes_in(folder)
        photos = [Photo(name, path) for name, paths in found.items() for path in paths]
        places = dict.fromkeys([root, folder, *(folder / name for name in found)])
        tables = [place / METADATA for place in places if with_captions and split == "train"]
        captions = read_captions([t for t in tables if t.is_file()], [p.path for p in photos])
        for photo, caption in zip(photos, captions, strict=True):
            listing.add(split, photo._replace(caption=caption))
    if "train" not in listing.splits:
        raise InputError(
            f"{root} holds no photos to train on. Put them in a folder for each class."
        )
    for path in [] if root in folders else _visible(root):
        if path not in folders and (any(_images_below(path)) if path.is_dir() else _is_image(path)):
            listing.notes.append(f"{path.name} is in no split, so it is not used.")
    return listing
