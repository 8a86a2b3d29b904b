"""The user's own photos, in a folder for each class."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.datasets.dataset import Dataset
from benchmarks.datasets.metadata import METADATA, read_captions
from benchmarks.datasets.photos import photo_set
from benchmarks.graph.digests import FileDigests
from methods.data.images import Category
from methods.errors import InputError

SHEET = "sheet.png"
"""`augment` leaves one beside its class folders."""
SPLITS = {"train", "val", "valid", "validation", "test"}
# The last few are listed so that they are refused by name, and not passed over in silence.
SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".bmp", ".gif", ".tif", ".tiff"),
    *(".ppm", ".pgm", ".jp2", ".heic", ".heif", ".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw"),
}


def _visible(folder: Path) -> list[Path]:
    return sorted(
        p for p in folder.iterdir() if not p.name.startswith(".") and p.name != "__MACOSX"
    )


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.is_dir()


def _images_below(folder: Path, above: frozenset[str] = frozenset()) -> Iterator[Path]:
    if (real := os.path.realpath(folder)) not in above:  # a link may lead back up
        for path in _visible(folder):
            if path.is_dir():
                yield from _images_below(path, above | {real})
            elif _is_image(path):
                yield path


def training_folder(root: Path) -> Path:
    """Of a folder that is split already, only the training part is ever read."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Name one that holds a folder for each class.")
    folders = {path.name.lower(): path for path in _visible(root) if path.is_dir()}
    if "train" in folders and (len(folders) == 1 or len(folders.keys() & SPLITS) > 1):
        return folders["train"]
    return root


def class_folders(root: Path) -> dict[str, list[Path]]:
    """Each class's images, in torchvision's order of classes. Empty folders are no classes."""
    entries = _visible(folder := training_folder(root))
    if loose := [path for path in entries if _is_image(path) and path.name != SHEET]:
        raise InputError(
            f"{loose[0]} is in no class. Put each photo in a folder named for its class."
        )
    classes = {path.name: list(_images_below(path)) for path in entries if path.is_dir()}
    if not any(classes.values()):
        raise InputError(f"{folder} holds no photos. Put them in a folder for each class.")
    return {name: images for name, images in classes.items() if images}


def readable(folder_name: str) -> str:
    """For prompts: `001.Black_footed_Albatross` and `n02085620-Chihuahua` lose their numbers."""
    name = re.sub(r"^(\d+[._]|n\d{8}-)(?=\D)", "", folder_name)
    return " ".join(name.replace("_", " ").split()) or folder_name


def load(root: Path, digests: FileDigests) -> Dataset:
    found = class_folders(root)
    paths = [path for images in found.values() for path in images]
    labels = [label for label, images in enumerate(found.values()) for _ in images]
    folder = training_folder(root)
    tables = (
        place / METADATA for place in dict.fromkeys([root, folder, *(folder / n for n in found)])
    )
    captions = read_captions([table for table in tables if table.is_file()], paths)
    classes = [Category(readable(name), "", name) for name in found]
    train = replace(photo_set(paths, labels, classes, digests), captions=captions)
    return Dataset(train, train.subset([]))
