"""Places365-Standard (Zhou et al., 2017), and its long-tailed part (Liu et al., 2019)."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.datasets.dataset import Dataset, Exam, photo_set
from benchmarks.datasets.names import readable
from benchmarks.datasets.native.layouts import first_of
from benchmarks.datasets.native.lists import labelled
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
    """By the names in the lists. torchvision renames the training folder."""
    sizes = ("data_256", "data_256_standard", "data_large", "data_large_standard")
    return {
        "data_256": first_of(folder, *sizes),
        "val_256": first_of(folder, "val_256", "val_large"),
    }


def whole(folder: Path) -> Dataset:
    """Not torchvision's reader, whose sorted names disagree with five of the labels."""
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
    styles = ["Places_LT_v2/", "Places_LT/"][:: -1 if (folder / "train").is_dir() else 1]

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
        validation = Exam(photo_set(located(list(labelled(list_of("val")))), classes))
    return Dataset(train_set, test_set, WEATHER, notes=NOTES, validation=validation)
