"""Makes a fair benchmark of the user's data: a test split, of which training sees nothing."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from benchmarks.datasets.custom.listing import OwnData
from benchmarks.datasets.dataset import Dataset, TestSet, joined
from benchmarks.datasets.lookalikes import COPY, NEAR, lookalikes, shared_images
from benchmarks.engine.photos import Photos
from methods.data.images import ImageSet
from methods.errors import InputError, few, plain
from methods.seeds import stable_seed


def benchmark_of(
    parts: Mapping[str, ImageSet], notes: Sequence[str], settings: OwnData, photos: Photos
) -> Dataset:
    """`parts` are the splits as they came, checked."""
    train, notes = parts["train"], list(notes)
    _check_classes(train)
    validation = None
    if test := parts.get("test") or parts.get("val"):
        if "val" in parts:
            use = "serves only to choose settings"
            if "test" not in parts:
                use = "is the test, since there is no other"
            notes.append(f"The validation split {use}.")
        if leaked := shared_images(train, test, photos, COPY):
            names = (str(train.pictures[index]) for index in leaked)
            notes.append(f"Kept out of training, as they are in the test split too: {few(names)}.")
            train = train.subset([index for index in range(len(train)) if index not in leaked])
        if "val" in parts and "test" in parts:
            validation = _apart_from(parts["val"], joined(train, test), photos)
    else:
        train, test = _split(train, settings, photos)
        parts = {}
        notes.append(
            f"There was no test split, so {settings.test_share:.0%} of each class was held out "
            f"(own_data.split_seed = {settings.split_seed}), with near-duplicates on one side."
        )
    if sum(map(bool, train.counts)) < 2:
        raise InputError("Without the images that are in the test split, no two classes are left.")
    return Dataset(train, test, parts=parts, notes=tuple(notes), validation=validation)


def _apart_from(images: ImageSet, others: ImageSet, photos: Photos) -> TestSet | None:
    shared = shared_images(images, others, photos, COPY)
    kept = [index for index in range(len(images)) if index not in shared]
    return TestSet(images.subset(kept)) if kept else None


def _check_classes(images: ImageSet) -> None:
    names = [category.title for category in images.classes]
    if len(names) < 2:
        raise InputError(
            f"There is only one class, '{names[0]}'. If that folder holds the classes, name it."
        )
    seen: dict[str, str] = {}
    for name in names:
        # Sets of letters do have `A` beside `a`, and `-1` is not `1`.
        key = plain(name).replace(" ", "") if sum(map(str.isalpha, name)) > 1 else name
        if seen.setdefault(key, name) != name:
            raise InputError(
                f"'{seen[key]}' and '{name}' look like one class, spelled in two ways. Spell them "
                "alike or, if they are two, further apart."
            )


def _split(images: ImageSet, settings: OwnData, photos: Photos) -> tuple[ImageSet, ImageSet]:
    groups = lookalikes(images.pictures, photos, NEAR)
    # By content, so that names do not matter, and more photos leave most where they were.
    ranks = [stable_seed(settings.split_seed, picture.identity) for picture in images.pictures]
    held = held_out(images.labels, groups.tolist(), ranks, settings.test_share)
    if not held.any():
        raise InputError(
            "No photo can be held out for testing: each class needs two that do not look alike."
        )
    train, test = (images.subset(np.flatnonzero(side).tolist()) for side in (~held, held))
    return train, test


def held_out(
    labels: Sequence[int], groups: Sequence[int], ranks: Sequence[int], share: float
) -> np.ndarray:
    """Whole groups, in the order of their lowest `ranks`, up to `share` of each class.

    Every class keeps an image to train on. One with two groups or more gets one to be tested on.
    """
    sizes, taken = Counter(labels), Counter[int]()
    members: dict[int, Counter[int]] = {}
    for index in sorted(range(len(labels)), key=ranks.__getitem__):
        members.setdefault(groups[index], Counter())[labels[index]] += 1
    quota = {label: min(max(1, round(share * n)), n - 1) for label, n in sizes.items()}
    chosen = set()
    for group, counts in members.items():
        if all(taken[label] + count <= quota[label] for label, count in counts.items()):
            chosen.add(group)
            taken.update(counts)
    # Where every group is larger than the quota, as with bursts of photos, the smallest goes.
    for group, counts in sorted(members.items(), key=lambda item: item[1].total()):
        fits = all(taken[label] + count < sizes[label] for label, count in counts.items())
        if group not in chosen and fits and not all(taken[label] for label in counts):
            chosen.add(group)
            taken.update(counts)
    return np.array([group in chosen for group in groups])
