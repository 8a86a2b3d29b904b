"""Makes a fair benchmark of the user's data: a test split, of which training sees nothing."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.datasets.custom.listing import OwnData
from benchmarks.datasets.custom.sources import Source
from benchmarks.datasets.dataset import Dataset, Groups, TestSet, joined
from benchmarks.datasets.lookalikes import connected, scene_groups, shared_images
from benchmarks.engine.photos import Photos
from methods.data.images import ImageSet
from methods.errors import InputError, few, plain
from methods.seeds import stable_seed

FEW_PHOTOS = 1000
"""Below this, one test split is so small that the plan suggests rotating it."""
ROBOFLOW = ".rf."
"""Roboflow's augmented versions of a photo have the same name up to this."""


def benchmark_of(source: Source, settings: OwnData, photos: Photos) -> Dataset:
    """The parts of `source` must have been checked."""
    _check_classes(source.parts["train"])
    if len(source.parts) == 1:
        return _split_anew(source, settings, photos)
    if settings.rotate_test:
        raise InputError("This data has its own test split, so leave out own_data.rotate_test.")
    return _as_given(source, settings, photos)


def _as_given(source: Source, settings: OwnData, photos: Photos) -> Dataset:
    parts, notes, validation = source.parts, list(source.notes), None
    train, test = parts["train"], parts.get("test") or parts["val"]
    if "val" in parts:
        use = "serves only to choose settings"
        if "test" not in parts:
            use = "is the test, since there is no other"
        notes.append(f"The validation split {use}.")
    leaked = set(shared_images(train, test, photos))
    if leaked:
        names = few(str(train.pictures[index]) for index in sorted(leaked))
        notes.append(f"Kept out of training, as they are in the test split too: {names}.")
    if twins := shared_images(train, test, photos, bursts=True).keys() - leaked:
        notes.append(f"Training photos that look like a test photo, and are kept: {len(twins):,}.")
    if related := in_same_groups(train, test, source.groups):
        what = f"Training photos that share a group with a test photo: {len(related):,}."
        if settings.group_column or settings.group_by_folder:
            leaked |= related
            notes.append(f"{what} They are kept out of training.")
        else:
            notes.append(f"{what} To keep them out, --set own_data.group_column=NAME.")
    train = train.without(leaked)
    if sum(map(bool, train.counts)) < 2:
        raise InputError("Without the images that are in the test split, no two classes are left.")
    if "val" in parts and "test" in parts:
        apart = parts["val"].without(shared_images(parts["val"], joined(train, test), photos))
        validation = TestSet(apart) if len(apart) else None
    return Dataset(
        train, test, parts=parts, notes=tuple(notes), validation=validation, groups=source.groups
    )


def _split_anew(source: Source, settings: OwnData, photos: Photos) -> Dataset:
    images, share = source.parts["train"], settings.test_share
    groups = groups_of(images, source.groups, photos).tolist()
    # By content, so that names do not matter, and more photos leave most where they were.
    ranks = [stable_seed(settings.split_seed, picture.identity) for picture in images.pictures]
    if settings.rotate_test:
        count = max(2, round(1 / share))
        folds = assign_folds(images.labels, groups, ranks, count)
        tests = [folds == fold for fold in range(count)]
        how = f"the photos were cut into {count} folds, and seed N is tested on fold N mod {count}"
    else:
        tests = [held_out(images.labels, groups, ranks, share)]
        how = f"{share:.0%} of each class was held out"
    if not all(held.any() for held in tests):
        raise InputError(
            "No photo can be held out for testing: each class needs two that do not look alike "
            f"or share a group{', and each fold needs one' if settings.rotate_test else ''}."
        )
    sizes = Counter(groups)
    together = sum(size for size in sizes.values() if size > 1)
    note = f"There was no test split, so {how} (own_data.split_seed = {settings.split_seed})."
    if together:
        note += f" {together:,} photos are copies, bursts or groups, which each stay on one side."
    if len(images) < FEW_PHOTOS and not settings.rotate_test:
        note += " With --set own_data.rotate_test=true, each seed is tested on other photos."
    sides = [divided(images, held) for held in tests]
    return Dataset(
        *sides[0],
        notes=(*source.notes, note),
        groups=source.groups,
        folds=tuple(sides) if settings.rotate_test else (),
    )


def divided(images: ImageSet, held: np.ndarray) -> tuple[ImageSet, ImageSet]:
    """The images that are not `held`, and those that are."""
    kept, taken = (images.subset(np.flatnonzero(side).tolist()) for side in (~held, held))
    return kept, taken


def groups_of(images: ImageSet, named: Groups, photos: Photos) -> np.ndarray:
    """A number for each image, which those share that must stay on one side of a split."""
    firsts: dict[object, int] = {}
    scenes = scene_groups(images, photos).tolist()
    pairs = [
        (index, firsts.setdefault(key, index))
        for index, scene in enumerate(scenes)
        for key in (scene, *_names_of(images, index, named))
    ]
    return connected(len(images), pairs)


def _names_of(images: ImageSet, index: int, named: Groups) -> Iterator[object]:
    yield from named.get(path := str(images.pictures[index]), ())
    if ROBOFLOW in path and ROBOFLOW in (name := Path(path).name):
        yield images.labels[index], name.partition(ROBOFLOW)[0]


def in_same_groups(images: ImageSet, others: ImageSet, named: Groups) -> set[int]:
    """The indices of the `images` that share a named group with one of the `others`."""
    theirs = {group for picture in others.pictures for group in named.get(str(picture), ())}
    ours = enumerate(named.get(str(picture), ()) for picture in images.pictures)
    return {index for index, groups in ours if not theirs.isdisjoint(groups)}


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


def held_out(
    labels: Sequence[int], groups: Sequence[int], ranks: Sequence[int], share: float
) -> np.ndarray:
    """Whole groups, in the order of their lowest `ranks`, up to `share` of each class.

    Every class keeps an image to train on. One with two groups or more gets one to be tested on.
    """
    sizes, taken, members = Counter(labels), Counter[int](), _members(labels, groups, ranks)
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


def assign_folds(
    labels: Sequence[int], groups: Sequence[int], ranks: Sequence[int], count: int
) -> np.ndarray:
    """Each image's fold, with whole groups and each class spread evenly.

    A group that holds the whole of a class gets -1, so that it is always trained on.
    """
    sizes, folds = Counter(labels), [Counter[int]() for _ in range(count)]
    totals, chosen = [0] * count, {}
    members = _members(labels, groups, ranks).items()
    for group, counts in sorted(members, key=lambda item: -item[1].total()):
        if all(number < sizes[label] for label, number in counts.items()):
            loads = [(sum(folds[f][label] for label in counts), totals[f]) for f in range(count)]
            chosen[group] = fold = loads.index(min(loads))
            folds[fold].update(counts)
            totals[fold] += counts.total()
    return np.array([chosen.get(group, -1) for group in groups])


def _members(
    labels: Sequence[int], groups: Sequence[int], ranks: Sequence[int]
) -> dict[int, Counter[int]]:
    """Each group's images of each class, with the groups in the order of their lowest ranks."""
    members: dict[int, Counter[int]] = {}
    for index in sorted(range(len(labels)), key=ranks.__getitem__):
        members.setdefault(groups[index], Counter())[labels[index]] += 1
    return members
