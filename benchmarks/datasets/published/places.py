"""Places365-Standard (Zhou et al., 2017), and its long-tailed part (Liu et al., 2019)."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.datasets.dataset import Dataset, DatasetEntry, TestSet, photo_set
from benchmarks.datasets.names import readable
from benchmarks.datasets.published.layout import (
    LARGE_TAIL,
    LONG_TAIL_LISTS,
    UNCUT_TAIL,
    Layout,
    first_of,
    labelled,
)
from benchmarks.datasets.published.torchvision_sets import torchvision_reader
from methods.data.images import Category

WEATHER = (
    *("in the morning", "at noon", "at sunset", "at night", "in summer", "in winter"),
    *("crowded", "empty", "in bright light", "in dim light", "from above", "from a distance"),
)
NOTES = ("Tested on the official validation split.",)


def _category(levels: list[str]) -> Category:
    """A fifth of the scenes have a second level, as in apartment_building/outdoor."""
    first, *second = map(readable, levels)
    return Category(f"{first} ({second[0]})" if second else first, "place", code="-".join(levels))


def _images(folder: Path) -> dict[str, Path]:
    """The folder behind each name in the lists. torchvision renames the training folder."""
    sizes = ("data_256", "data_256_standard", "data_large", "data_large_standard")
    return {
        "data_256": first_of(folder, *sizes),
        "val_256": first_of(folder, "val_256", "val_large"),
    }


def whole(folder: Path) -> Dataset:
    """torchvision's reader is not used, since its sorted names disagree with five labels."""
    names = {label: name for name, label in labelled(folder / "categories_places365.txt")}
    classes = [_category(names[label].split("/")[1:]) for label in range(len(names))]
    indexes = ("places365_train_standard.txt", "places365_val.txt")
    train, test = (
        photo_set(((images / name, label) for name, label in labelled(folder / index)), classes)
        for index, images in zip(indexes, _images(folder).values(), strict=True)
    )
    return Dataset(train, test, WEATHER, notes=NOTES)


def long_tailed(folder: Path) -> Dataset:
    """Its lists come with the native paths, or with those of the release in class folders."""
    styles = ["Places_LT_v2/", "Places_LT/"]
    if (folder / "train").is_dir():
        styles.reverse()

    def list_of(split: str) -> Path:
        return first_of(folder, *(f"{style}Places_LT_{split}.txt" for style in ("", *styles)))

    train, test = (list(labelled(list_of(split))) for split in ("train", "test"))
    # Five of its labels differ from the category file's, so the names come from the paths.
    paths = {label: name.split("/")[1:-1] for name, label in train}
    scenes = (paths[label][1:] or paths[label][0].split("-") for label in range(len(paths)))
    classes, images = [_category(levels) for levels in scenes], _images(folder)

    def located(rows: list[tuple[str, int]]) -> Iterator[tuple[Path, int]]:
        for name, label in rows:
            top, _, rest = name.partition("/")
            yield images.get(top, folder / top) / rest, label

    train_set, test_set = (photo_set(located(rows), classes) for rows in (train, test))
    validation = None
    if list_of("val").is_file():  # Only `tune` needs it.
        validation = TestSet(photo_set(located(list(labelled(list_of("val")))), classes))
    return Dataset(train_set, test_set, WEATHER, notes=NOTES, validation=validation)


def _download(root: Path) -> None:
    for split in ("train-standard", "val"):
        torchvision_reader("Places365")(root / "places365", split, small=True, download=True)


PLACES_FILES = Layout(
    ("places365", "places", "Places365"),
    ("categories_places365.txt", "places365_train_standard.txt", "places365_val.txt"),
    "http://places2.csail.mit.edu/download.html",
    download=_download,
    any_name=True,
)
_LISTS = "Places_LT_{0}.txt or Places_LT_v2/Places_LT_{0}.txt or Places_LT/Places_LT_{0}.txt"
PLACES_LT_FILES = Layout(
    (*PLACES_FILES.folders, "places365_standard"),
    (_LISTS.format("train"), _LISTS.format("test")),
    LONG_TAIL_LISTS,
    any_name=True,
)
PLACES = DatasetEntry(
    "places365", "Places365", whole, (PLACES_FILES,), LARGE_TAIL, sizes=(1_803_460, 365)
)
PLACES_LT = DatasetEntry(
    "places-lt", "Places-LT", long_tailed, (PLACES_LT_FILES,), UNCUT_TAIL, sizes=(62_500, 365)
)
