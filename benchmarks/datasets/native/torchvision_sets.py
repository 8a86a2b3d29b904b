"""The datasets whose indexes torchvision reads. Its `loader` is made to give paths, not pixels."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torchvision import datasets

from benchmarks.datasets.dataset import Dataset, joined, photo_set
from benchmarks.datasets.names import readable
from methods.data.images import Category
from methods.text.scenes import SCENES

GARDENS = (
    *("in a garden", "in a meadow", "in a forest", "in a vase", "in a pot", "by a pond"),
    *("in the rain", "at sunset", "in the shade", "by a wall", "under a blue sky", "at night"),
)
COPYRIGHT_STRIP = 20
"""Pixels at the bottom of each aircraft photo, which its makers ask to have cut off."""


def _with_validation(
    reader: Any, folder: Path, classes: Sequence[Category], scenes: tuple[str, ...], strip: int = 0
) -> Dataset:
    parts = {
        split: photo_set(reader(folder.parent, split, loader=Path), classes, strip)
        for split in ("train", "val", "test")
    }
    note = "The official train and validation splits are both trained on, as in the paper."
    train = joined(parts["train"], parts["val"])
    return Dataset(train, parts["test"], scenes, parts=parts, notes=(note,))


def flowers(folder: Path) -> Dataset:
    """Nilsback and Zisserman, 2008."""
    names = enumerate(datasets.Flowers102.classes, 1)
    classes = [Category(name.rstrip("?"), "flower", code=str(number)) for number, name in names]
    return _with_validation(datasets.Flowers102, folder, classes, GARDENS)


def aircraft(folder: Path) -> Dataset:
    """Maji et al., 2013."""
    names = datasets.FGVCAircraft(folder.parent, "test").classes
    classes = [Category(name, "aircraft") for name in names]
    return _with_validation(datasets.FGVCAircraft, folder, classes, SCENES, COPYRIGHT_STRIP)


def food(folder: Path) -> Dataset:
    """Bossard et al., 2014."""
    train, test = (datasets.Food101(folder.parent, s, loader=Path) for s in ("train", "test"))
    if train.classes != test.classes:  # each split numbers its own
        raise ValueError("train.json and test.json have different classes")
    classes = [Category(readable(name), "food", code=name) for name in train.classes]
    return Dataset(photo_set(train, classes), photo_set(test, classes))


def download(name: str, root: Path) -> None:
    if name == "places365":
        for split in ("train-standard", "val"):
            datasets.Places365(root / name, split, small=True, download=True)
    elif name == "imagenet":  # it only unpacks: the archives are behind a sign-in
        for split in ("train", "val"):
            datasets.ImageNet(root / name, split)
    else:
        readers = {"flowers102": "Flowers102", "aircraft": "FGVCAircraft", "food101": "Food101"}
        getattr(datasets, readers[name])(root, download=True)
