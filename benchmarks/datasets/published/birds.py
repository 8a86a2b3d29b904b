"""CUB-200-2011 (Wah et al., 2011), and Waterbirds (Sagawa et al., 2020), which is made of it."""

import csv
from dataclasses import replace
from pathlib import Path

from benchmarks.datasets.dataset import Dataset, DatasetEntry, TestSet, photo_set
from benchmarks.datasets.names import readable
from benchmarks.datasets.published.layout import SMALL_TAIL, Layout, lines
from methods.data.images import Category, ImageSet

BIRD_GROUPS = {
    "landbird_land": "L,L",
    "waterbird_water": "W,W",
    "landbird_water": "L,W",
    "waterbird_land": "W,L",
}
BIRD_GROUPS_NOTE = "L,W is land birds on water, and so on. Avg. is the plain mean of the four."
TEST_SPLIT = "2"
"""Waterbirds' other two splits show CUB's training birds."""


def bird_group(is_waterbird: int, is_on_water: int) -> str:
    kinds = ("land", "water")
    return f"{kinds[is_waterbird]}bird_{kinds[is_on_water]}"


def cub(folder: Path) -> Dataset:
    def by_id(name: str) -> dict[str, str]:
        return dict(line.split(maxsplit=1) for line in lines(folder / name))

    names, species = by_id("classes.txt"), by_id("image_class_labels.txt")
    classes = [Category(readable(name), "bird", code=name) for name in names.values()]
    labels = {number: label for label, number in enumerate(names)}
    files, in_train = by_id("images.txt"), by_id("train_test_split.txt")

    def split(flag: str) -> ImageSet:
        ids = (image for image in files if in_train[image] == flag)
        return photo_set(((folder / "images" / files[i], labels[species[i]]) for i in ids), classes)

    return Dataset(split("1"), split("0"))


def waterbirds(cub_folder: Path, folder: Path) -> Dataset:
    birds = cub(cub_folder)
    classes = birds.train.classes
    labels = {category.code: label for label, category in enumerate(classes)}
    rows = [r for r in csv.DictReader(lines(folder / "metadata.csv")) if r["split"] == TEST_SPLIT]
    # The class is the species, which only the folder gives. `y` is the kind of bird.
    files = (row["img_filename"] for row in rows)
    test = photo_set(((folder / file, labels[file.partition("/")[0]]) for file in files), classes)
    groups = tuple(bird_group(int(row["y"]), int(row["place"])) for row in rows)
    note = "Trained on CUB's training split; tested on Waterbirds' test split, by species."
    return replace(birds, test=test, shifted=TestSet(test, groups), notes=(note,))


CUB_FILES = Layout(
    ("CUB_200_2011", "CUB_200_2011/CUB_200_2011"),
    ("images.txt", "classes.txt", "image_class_labels.txt", "train_test_split.txt"),
    "https://www.vision.caltech.edu/datasets/cub_200_2011/",
    any_name=True,
)
WATERBIRDS_FILES = Layout(
    ("waterbird_complete95_forest2water2", "waterbirds_v1.0", "waterbirds"),
    ("metadata.csv",),
    "https://github.com/kohpangwei/group_DRO",
)
CUB = DatasetEntry("cub", "CUB-200-2011", cub, (CUB_FILES,), SMALL_TAIL, sizes=(5994, 200))
WATERBIRDS = replace(
    CUB,
    name="waterbirds",
    title="Waterbirds",
    load=waterbirds,
    layouts=(CUB_FILES, WATERBIRDS_FILES),
    groups=BIRD_GROUPS,
    groups_note=BIRD_GROUPS_NOTE,
)
