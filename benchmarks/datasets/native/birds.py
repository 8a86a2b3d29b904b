"""CUB-200-2011 (Wah et al., 2011), and Waterbirds (Sagawa et al., 2020), which is made of it."""

import csv
from dataclasses import replace
from pathlib import Path

from benchmarks.datasets.dataset import Dataset, Exam, photo_set
from benchmarks.datasets.names import readable
from benchmarks.datasets.native.lists import lines
from methods.data.images import Category, ImageSet

TEST_SPLIT = "2"
"""Waterbirds' other two splits show CUB's training birds."""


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
    groups = tuple(2 * int(row["y"]) + int(row["place"]) for row in rows)
    note = "Trained on CUB's training split; tested on Waterbirds' test split, by species."
    return replace(birds, test=test, shifted=Exam(test, groups), notes=(note,))
