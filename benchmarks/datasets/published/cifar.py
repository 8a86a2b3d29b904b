"""CIFAR-10 and CIFAR-100 (Krizhevsky, 2009), with the long tails of Cao et al. (2019)."""

import hashlib
import pickle
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.datasets.dataset import Dataset, DatasetEntry
from benchmarks.datasets.names import readable
from benchmarks.datasets.published.layout import LARGE_TAIL, Layout
from methods.data.images import Category, ImageSet

SOURCE = "https://www.cs.toronto.edu/~kriz/cifar.html"
TAIL = LARGE_TAIL | {"cut": "by-label"}
BATCHES = tuple(f"data_batch_{number}" for number in range(1, 6))


class _ArraysOnly(pickle.Unpickler):
    """The files are pickles, which could otherwise run any code."""

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in ("_reconstruct", "ndarray", "dtype"):
            return super().find_class(module.replace("numpy.core", "numpy._core"), name)
        raise ValueError(f"it holds a {module}.{name}, and not only arrays")


def _read(file: Path) -> dict[str, Any]:
    try:
        with file.open("rb") as content:
            return dict(_ArraysOnly(content, encoding="latin1").load())
    except (pickle.UnpicklingError, EOFError) as error:
        raise ValueError(f"{file.name} cannot be read") from error


@cache
def _pixels(file: Path, digest: str) -> np.ndarray:
    """`digest` is there so that a changed file is read again."""
    return np.asarray(_read(file)["data"]).reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)


@dataclass(frozen=True, slots=True)
class CifarImage:
    file: Path
    digest: str
    row: int

    @property
    def identity(self) -> str:
        return f"{self.digest}-{self.row}"

    def open(self) -> Image.Image:
        return Image.fromarray(_pixels(self.file, self.digest)[self.row])


def _split(folder: Path, names: tuple[str, ...], key: str, classes: list[Category]) -> ImageSet:
    pictures, labels = list[CifarImage](), list[int]()
    for file in (folder / name for name in names):
        batch = _read(file)
        digest = hashlib.sha256(batch["data"].tobytes()).hexdigest()[:32]
        pictures += (CifarImage(file, digest, row) for row in range(len(batch["data"])))
        labels += batch[key]
    return ImageSet(tuple(pictures), tuple(labels), ("",) * len(labels), tuple(classes))


def _load(train: tuple[str, ...], test: str, meta: str, prefix: str, folder: Path) -> Dataset:
    names = _read(folder / meta)[f"{prefix}label_names"]
    classes = [Category(readable(name), "object", code=name) for name in names]
    key = f"{prefix}labels"
    return Dataset(_split(folder, train, key, classes), _split(folder, (test,), key, classes))


def _download(name: str, root: Path) -> None:
    from torchvision import datasets

    getattr(datasets, name)(root, download=True)


CIFAR10_FILES = Layout(
    ("cifar-10-batches-py",),
    (*BATCHES, "test_batch", "batches.meta"),
    SOURCE,
    partial(_download, "CIFAR10"),
)
CIFAR100_FILES = Layout(
    ("cifar-100-python",), ("train", "test", "meta"), SOURCE, partial(_download, "CIFAR100")
)
CIFAR10_LT = DatasetEntry(
    name="cifar10-lt",
    title="CIFAR-10-LT",
    load=partial(_load, BATCHES, "test_batch", "batches.meta", ""),
    layouts=(CIFAR10_FILES,),
    longtail=TAIL,
    sizes=(50_000, 10),
)
CIFAR100_LT = DatasetEntry(
    name="cifar100-lt",
    title="CIFAR-100-LT",
    load=partial(_load, ("train",), "test", "meta", "fine_"),
    layouts=(CIFAR100_FILES,),
    longtail=TAIL,
    sizes=(50_000, 100),
)
