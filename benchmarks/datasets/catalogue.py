"""Finds a dataset by what the user typed, and opens it."""

import shlex
from dataclasses import replace
from pathlib import Path

from benchmarks.datasets.aviary import AVIARY
from benchmarks.datasets.custom.listing import OwnData
from benchmarks.datasets.custom.sources import read_source
from benchmarks.datasets.custom.splitting import benchmark_of
from benchmarks.datasets.dataset import Dataset, DatasetEntry
from benchmarks.datasets.published import (
    birds,
    cifar,
    imagenet,
    inaturalist,
    places,
    stanford,
    torchvision_sets,
)
from benchmarks.engine.photos import Photos
from benchmarks.files import printable
from methods.errors import InputError, did_you_mean, nearest, plain
from methods.loading import installed, load_plug_in, plug_in_target

HUB = "hf:"
DATASET_GROUP = "sca_bench.datasets"
DATASETS = {
    entry.name: entry
    for entry in (
        AVIARY,
        birds.CUB,
        torchvision_sets.AIRCRAFT,
        torchvision_sets.FLOWERS,
        stanford.CARS,
        stanford.DOGS,
        torchvision_sets.FOOD,
        cifar.CIFAR10_LT,
        cifar.CIFAR100_LT,
        imagenet.IMAGENET,
        imagenet.IMAGENET_LT,
        inaturalist.INATURALIST,
        places.PLACES,
        places.PLACES_LT,
        birds.WATERBIRDS,
    )
}


def user_dataset(text: str) -> DatasetEntry:
    """The entry of a folder, a table of labels or `hf:OWNER/NAME`."""
    source: Path | str = text.removeprefix(HUB)
    name = str(source)
    if source == text:
        source = Path(source).expanduser().resolve()
        name = source.name if source.is_dir() else f"{source.parent.name}/{source.name}"
    name = printable(name)
    # Its results must never pass for those of a published dataset.
    name = f"own-{name}" if plain(name) in map(plain, DATASETS) else name
    return DatasetEntry(name=name, title=name, source=source)


def find_dataset(text: str) -> DatasetEntry:
    """By name, as `file.py:NAME`, or as the user's data. A folder of a known name is `./name`."""
    known = [*DATASETS, *installed(DATASET_GROUP)]
    if plain(closest := nearest(text, known)) == plain(text):
        return DATASETS.get(closest) or _plug_in(installed(DATASET_GROUP)[closest])
    if not Path(text).expanduser().is_dir() and (target := plug_in_target(text)):
        return _plug_in(target)
    if text.startswith(HUB):
        return user_dataset(text)
    if not text.strip() or not (path := Path(text).expanduser()).exists():
        raise InputError(
            f"'{text}' is no dataset, folder or file.{did_you_mean(text, known)} Choose from: "
            f"{', '.join(known)}; or give a folder, a table of labels, or {HUB}OWNER/NAME."
        )
    _refuse_published(path.resolve())
    return user_dataset(text)


def _plug_in(target: str) -> DatasetEntry:
    entry = load_plug_in(target)
    if not (isinstance(entry, DatasetEntry) and entry.load):
        raise InputError(f"{target} is no dataset. Make it a DatasetEntry with a `load` function.")
    if plain(entry.name) in map(plain, DATASETS):
        raise InputError(f"There is a dataset called '{entry.name}' already. Rename yours.")
    return entry


def _refuse_published(folder: Path) -> None:
    """Read as class folders, `cars_train` and `cars_test` would be two classes."""
    for entry in reversed(DATASETS.values()):
        matches = [
            files.found_under(folder) and not files.is_class_folders for files in entry.layouts
        ]
        if matches and all(matches):
            raise InputError(
                f"{folder} holds {entry.title} in its makers' layout. Name the dataset, and give "
                f"the folder as its root: {entry.name} --data-root {shlex.quote(str(folder))}"
            )


def open_dataset(
    entry: DatasetEntry, root: Path, settings: OwnData, photos: Photos, only_train: bool = False
) -> Dataset:
    """`only_train` is for making images: no test split is read, and none is held out."""
    if not entry.source:
        return load_dataset(entry, root)
    source = read_source(entry.source, settings, photos.cache, only_train)
    checked = {name: photos.checked(images) for name, images in source.parts.items()}
    source = source.with_parts(checked, photos)
    if only_train:
        train = source.parts["train"]
        return Dataset(train, train.subset([]), notes=tuple(source.notes))
    return benchmark_of(source, settings, photos)


def load_dataset(entry: DatasetEntry, root: Path) -> Dataset:
    """Calls the entry's loader. Raises InputError if its files are lacking or damaged."""
    assert entry.load
    root = root.expanduser().resolve()
    folders = [layout.find(root, entry.name) for layout in entry.layouts] or [root]
    try:
        dataset = entry.load(*folders)
        _check_loaded(dataset, entry)
    except (ValueError, LookupError, RuntimeError, OSError, TypeError) as error:
        sources = " and ".join(layout.source for layout in entry.layouts)
        remedy = (
            f"Get them again from {sources}" if sources else "Check --data-root and its loader."
        )
        raise InputError(
            f"The index files in {' and '.join(map(str, folders))} are damaged, or not "
            f"{entry.title}'s ({type(error).__name__}: {error}). {remedy}"
        ) from error
    shifted, validation = (
        test and replace(test, group_names=tuple(entry.groups))
        for test in (dataset.shifted, dataset.shifted_validation)
    )
    return replace(dataset, shifted=shifted, shifted_validation=validation)


def _check_loaded(dataset: Dataset, entry: DatasetEntry) -> None:
    if not isinstance(dataset, Dataset):
        raise TypeError("the loader returned no Dataset")
    if not (len(dataset.train) and len(dataset.test)):
        raise ValueError("a split is empty")
    if entry.groups and not dataset.shifted:
        raise ValueError("it has groups, and no shifted test")
    for test in filter(None, (dataset.shifted, dataset.shifted_validation)):
        if len(test.groups) != len(test.images) or not entry.groups.keys() >= set(test.groups):
            raise ValueError("each shifted image needs one of the entry's groups")
