"""The datasets whose indexes torchvision reads. Its `loader` is made to give paths, not pixels."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.datasets.dataset import Dataset, DatasetEntry, joined, photo_set
from benchmarks.datasets.names import readable
from benchmarks.datasets.published.layout import LARGE_TAIL, SMALL_TAIL, Layout
from methods.data.images import Category
from methods.text.scenes import SCENES

GARDENS = (
    *("in a garden", "in a meadow", "in a forest", "in a vase", "in a pot", "by a pond"),
    *("in the rain", "at sunset", "in the shade", "by a wall", "under a blue sky", "at night"),
)
COPYRIGHT_STRIP = 20
"""Pixels at the bottom of each aircraft photo, which its makers ask to have cut off."""


def torchvision_reader(name: str) -> Any:
    from torchvision import datasets  # It imports torch.

    return getattr(datasets, name)


def _download(reader: str, root: Path) -> None:
    torchvision_reader(reader)(root, download=True)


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
    reader = torchvision_reader("Flowers102")
    names = enumerate(reader.classes, 1)
    classes = [Category(name.rstrip("?"), "flower", code=str(number)) for number, name in names]
    return _with_validation(reader, folder, classes, GARDENS)


def aircraft(folder: Path) -> Dataset:
    """Maji et al., 2013."""
    reader = torchvision_reader("FGVCAircraft")
    classes = [Category(name, "aircraft") for name in reader(folder.parent, "test").classes]
    return _with_validation(reader, folder, classes, SCENES, COPYRIGHT_STRIP)


def food(folder: Path) -> Dataset:
    """Bossard et al., 2014."""
    reader = torchvision_reader("Food101")
    train, test = (reader(folder.parent, s, loader=Path) for s in ("train", "test"))
    if train.classes != test.classes:  # Each split numbers its classes by itself.
        raise ValueError("train.json and test.json have different classes")
    classes = [Category(readable(name), "food", code=name) for name in train.classes]
    return Dataset(photo_set(train, classes), photo_set(test, classes))


AIRCRAFT_FILES = Layout(
    ("fgvc-aircraft-2013b", "fgvc-aircraft/fgvc-aircraft-2013b"),
    ("data/variants.txt", *(f"data/images_variant_{s}.txt" for s in ("train", "val", "test"))),
    "https://www.robots.ox.ac.uk/~vgg/data/fgvc-aircraft/",
    download=partial(_download, "FGVCAircraft"),
)
FLOWERS_FILES = Layout(
    ("flowers-102",),
    ("jpg", "setid.mat", "imagelabels.mat"),
    "https://www.robots.ox.ac.uk/~vgg/data/flowers/102/",
    download=partial(_download, "Flowers102"),
)
FOOD_FILES = Layout(
    ("food-101", "food-101/food-101"),
    ("images", "meta/train.json", "meta/test.json"),
    "https://data.vision.ee.ethz.ch/cvl/datasets_extra/food-101/",
    download=partial(_download, "Food101"),
)
AIRCRAFT = DatasetEntry(
    "aircraft", "FGVC-Aircraft", aircraft, (AIRCRAFT_FILES,), SMALL_TAIL, sizes=(6667, 100)
)
FLOWERS_TAIL = {"imbalance": 0.05, "head_above": 10, "tail_below": 3}
FLOWERS = DatasetEntry(
    "flowers102", "Flowers-102", flowers, (FLOWERS_FILES,), FLOWERS_TAIL, sizes=(2040, 102)
)
FOOD = DatasetEntry("food101", "Food-101", food, (FOOD_FILES,), LARGE_TAIL, sizes=(75_750, 101))
