"""Copies, bursts and groups stay on one side of a split, and a fixed camera loses no photo."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps

from benchmarks.datasets.catalogue import find_dataset, open_dataset
from benchmarks.datasets.custom.listing import OwnData
from benchmarks.datasets.custom.splitting import assign_folds
from benchmarks.datasets.dataset import photo_set
from benchmarks.datasets.lookalikes import scene_groups
from benchmarks.datasets.validation import validation_for
from benchmarks.engine.photos import Photos
from methods.data.images import Category
from tests.helpers.images import blobs, save


def cropped(image, *shares):
    return ImageOps.crop(image, tuple(round(s * image.size[n % 2]) for n, s in enumerate(shares)))


CHANGES = {
    "mirrored": ImageOps.mirror,
    "turned": lambda image: image.rotate(90, expand=True),
    "cropped": lambda image: cropped(image, 0.1, 0.1, 0.1, 0.1),
    "cornered": lambda image: cropped(image, 0.1, 0.1, 0, 0),
    "shaken": lambda image: cropped(image, 0.06, 0, 0, 0.06),
}


@pytest.fixture
def read(tmp_path):
    def read(source="", **settings):
        entry = find_dataset(str(tmp_path / "set" / source))
        return open_dataset(entry, None, OwnData(**settings), Photos(tmp_path / "cache"))

    return read


def test_95_in_100_changed_copies_of_real_photos_join_their_originals(real_data, tmp_path):
    files = random.Random(7).sample(sorted(real_data("flowers-102").rglob("*.jpg")), 300)
    copies = [tmp_path / f"{number}.jpg" for number in range(len(files))]
    for file, copy, change in zip(files, copies, [*CHANGES.values()] * 60, strict=True):
        change(Image.open(file)).save(copy)
    photos = Photos(tmp_path / "cache")
    images = photo_set(((file, 0) for file in (*files, *copies)), [Category("a", "")])
    originals, changed = scene_groups(photos.checked(images), photos).reshape(2, 60, -1)
    assert (originals == changed).mean(0).min() >= 0.95
    assert len(np.unique(originals)) >= 295


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_copy_stays_on_its_originals_side(change, read, tmp_path):
    for number in range(20):
        save(blobs(number), tmp_path / f"set/{number % 2}/{number}.a.png")
        save(CHANGES[change](blobs(number)), tmp_path / f"set/{number % 2}/{number}.b.jpg")
    dataset = read()
    train, test = ({p.path.name.split(".")[0] for p in s.pictures} for s in dataset.splits.values())
    assert train.isdisjoint(test) and dataset.test.counts == [4, 4]


def test_a_fixed_camera_loses_only_its_true_copies(read, tmp_path):
    rng, scene = random.Random(0), blobs(0).resize((192, 128))
    for number, place in enumerate(rng.sample(range(45 * 30), 100)):
        colour, split = ("white", "black")[number % 2], "train" if number < 80 else "test"
        left, top, image = 4 * (place % 45), 4 * (place // 45), scene.copy()
        ImageDraw.Draw(image).ellipse((left, top, left + 7, top + 7), colour)
        save(image, tmp_path / f"set/{split}/{colour}/{number}.jpg", quality=90)
    assert len(read().train) == 80
    assert read("train").test.counts == [8, 8]
    save(Image.open(tmp_path / "set/test/black/99.jpg"), tmp_path / "set/train/black/again.png")
    assert len(read().train) == 80 and "again.png" in read().notes[0]


def test_a_patient_stays_on_one_side_of_the_test_and_of_validation(read, tmp_path):
    def patients(images):
        return {picture.path.parent.name for picture in images.pictures}

    rows = [(f"{n % 2}/p{n // 4}/{n}.png", str(n % 2), f"p{n // 4}") for n in range(60)]
    for number, (path, _, _) in enumerate(rows):
        save(blobs(number), tmp_path / "set" / path)
    (tmp_path / "t.csv").write_text(
        "path,label,Patient ID\n" + "\n".join("set/" + ",".join(row) for row in rows)
    )
    for dataset in (read("../t.csv"), read(group_by_folder=True)):
        assert (
            patients(dataset.train).isdisjoint(patients(dataset.test)) and len(dataset.test) == 12
        )
        held = validation_for(dataset, dataset.train, None, Photos(tmp_path / "cache"), 0)
        assert patients(held.train).isdisjoint(patients(held.test_set.images))
    ungrouped = read("../t.csv", group_column="")
    assert patients(ungrouped.train) & patients(ungrouped.test)


def test_five_seeds_test_each_photo_once(read, tmp_path):
    for number in range(25):
        save(blobs(number), tmp_path / f"set/{int(number < 5)}/{number}.png")
    folds = [read(rotate_test=True).for_seed(seed) for seed in range(5)]
    assert [fold.test.counts for fold in folds] == [[4, 1]] * 5
    assert len({picture for fold in folds for picture in fold.test.pictures}) == 25
    assert all(len({*fold.train.pictures, *fold.test.pictures}) == 25 for fold in folds)
    assert all(len(fold.train) == 20 for fold in folds)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 6)), min_size=1, max_size=60))
def test_folds_keep_groups_whole_and_never_take_a_whole_class(images):
    labels = np.array([label for label, _ in images])
    groups = [10 * label + group for label, group in images]
    folds = assign_folds(labels.tolist(), groups, range(len(images)), 5)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert all(set(labels[folds != fold]) == set(labels) for fold in range(5))
