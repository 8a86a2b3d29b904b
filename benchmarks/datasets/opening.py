"""From a dataset's entry to its images."""

from pathlib import Path
from pkgutil import resolve_name

from benchmarks.datasets.catalogue import DatasetEntry
from benchmarks.datasets.custom.sources import read_source
from benchmarks.datasets.custom.splitting import benchmark_of
from benchmarks.datasets.dataset import Dataset
from benchmarks.graph.photos import Photos
from benchmarks.suites.settings import OwnData
from methods.errors import InputError


def open_dataset(
    entry: DatasetEntry, root: Path, settings: OwnData, photos: Photos, only_train: bool = False
) -> Dataset:
    """`only_train` is for making images: no test split is read, and none is held out."""
    if not entry.source:
        return open_native(entry, root)
    parts, notes = read_source(entry.source, settings, photos.cache, only_train)
    checked = {name: photos.checked(images) for name, images in parts.items()}
    if only_train:
        return Dataset(checked["train"], checked["train"].subset([]))
    return benchmark_of(checked, notes, settings, photos)


def open_native(entry: DatasetEntry, root: Path) -> Dataset:
    folders = [layout.find(root.expanduser().resolve()) for layout in entry.layouts]
    load = resolve_name(entry.loader)  # slow to import, so only once the files are there
    try:
        dataset: Dataset = load(*folders)
        if not (len(dataset.train) and len(dataset.test)):
            raise ValueError("a split is empty")
    except (ValueError, LookupError, RuntimeError, OSError, TypeError) as error:
        raise InputError(
            f"The index files in {' and '.join(map(str, folders))} are damaged, or not "
            f"{entry.title}'s own ({type(error).__name__}: {error}). Get them again from "
            + " and ".join(layout.source for layout in entry.layouts)
        ) from error
    return dataset
