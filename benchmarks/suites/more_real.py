"""The `more-real` control: what a perfect generator would give, at the size of any other pool."""

from collections.abc import Sequence
from itertools import cycle, islice

from benchmarks.datasets.dataset import Dataset, joined
from benchmarks.datasets.outside_pool import UNKNOWN, OutsidePool
from benchmarks.graph.photos import Photos
from benchmarks.suites.validation import left_out
from methods.data.images import ImageSet
from methods.errors import InputError
from methods.seeds import random_for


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
