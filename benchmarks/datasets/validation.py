"""The images outside a seed's split: those that settings are chosen on, and `more-real`'s pool."""

from collections.abc import Sequence
from itertools import cycle, islice
from typing import NamedTuple

from benchmarks.datasets.custom.splitting import divided, groups_of, held_out, in_same_groups
from benchmarks.datasets.dataset import Dataset, TestSet, joined
from benchmarks.datasets.lookalikes import shared_images
from benchmarks.datasets.outside_pool import UNKNOWN, OutsidePool
from benchmarks.engine.photos import Photos
from methods.data.images import ImageSet
from methods.errors import InputError
from methods.seeds import random_for, stable_seed

SHARE = 0.2
MOST_LEFT_OUT = 50
"""The limit for each class. A few-shot split of ImageNet leaves out over a million images."""


class Validation(NamedTuple):
    train: ImageSet
    """What is left to train on."""
    test_set: TestSet
    source: str
    """Where the images come from, for a table's notes."""


def left_out(whole: ImageSet, split: ImageSet) -> ImageSet:
    """The training images that a seed's split does not have."""
    used = set(map(str, split.pictures))
    return whole.subset([i for i, picture in enumerate(whole.pictures) if str(picture) not in used])


def validation_for(
    dataset: Dataset, split: ImageSet, provided: TestSet | None, photos: Photos, seed: int
) -> Validation:
    """The `provided` images, else those that the seed's `split` leaves out, else a share of it.

    None of them is trained on, and none is a test image.
    """
    if provided:
        return Validation(split, provided, "the dataset's own")
    spare = photos.checked(TestSet(left_out(dataset.train, split)).capped(MOST_LEFT_OUT).images)
    twins = in_same_groups(spare, split, dataset.groups)
    twins.update(shared_images(spare, split, photos, bursts=True))
    if len(apart := spare.without(twins)):
        source = "training images that the split leaves out"
        return Validation(split, TestSet(apart), source)
    groups = groups_of(split, dataset.groups, photos).tolist()
    ranks = [stable_seed(seed, "validation", picture.identity) for picture in split.pictures]
    if not (held := held_out(split.labels, groups, ranks, SHARE)).any():
        raise InputError(
            "No image can be held out for validation: each class needs two that do not look alike."
        )
    train, images = divided(split, held)
    return Validation(train, TestSet(images), f"{SHARE:.0%} of each class, held out from training")


def more_real_pool(
    dataset: Dataset,
    split: ImageSet,
    scored: ImageSet,
    counts: Sequence[int],
    photos: Photos,
    seed: int,
) -> OutsidePool:
    """`counts` real images of each class that are neither in the seed's `split` nor `scored` on.

    A class with too few repeats those that it has. One with none repeats its training images, as
    in `copies`. So the pool has the size and balance of any other.
    """
    if dataset.draw_more:
        spare = dataset.draw_more(f"more {seed}", max(counts))
    else:
        spare = left_out(dataset.train, split)
    if not len(spare):
        raise InputError("more-real needs a suite that leaves some training images out.")
    if len(left_out(spare, scored)) < len(spare):
        raise InputError(
            "more-real needs the training images that the split leaves out, and this run scores "
            "on them. Leave it out, or score on the test."
        )
    chosen: list[int] = []
    for label, count in enumerate(counts):
        new = [len(split) + index for index in spare.members[label]]
        order = random_for(seed, "more real", label).permutation(new or split.members[label])
        chosen += islice(cycle(order.tolist()), count)
    images = photos.checked(joined(split, spare).subset(chosen))
    images = ImageSet(images.pictures, images.labels, ("",) * len(images), images.classes)
    return OutsidePool(images, [UNKNOWN] * len(images), images.labels, [1.0] * len(images))
