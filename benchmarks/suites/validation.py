"""The images on which settings are chosen. None of them is trained on, and none is a test image."""

from typing import NamedTuple

import numpy as np

from benchmarks.datasets.custom.splitting import held_out
from benchmarks.datasets.dataset import Dataset, Exam
from benchmarks.datasets.lookalikes import NEAR, lookalikes, shared_images
from benchmarks.graph.photos import Photos
from methods.data.images import ImageSet
from methods.errors import InputError
from methods.seeds import stable_seed

SHARE = 0.2
MOST_LEFT_OUT = 50
"""Of each class. A few-shot split of ImageNet leaves out over a million images."""


class Validation(NamedTuple):
    train: ImageSet
    """What is left to train on."""
    exam: Exam
    source: str
    """Where the images come from, for a table's notes."""


def left_out(whole: ImageSet, split: ImageSet) -> ImageSet:
    """The training images that a seed's split does not have."""
    used = set(map(str, split.pictures))
    return whole.subset([i for i, picture in enumerate(whole.pictures) if str(picture) not in used])


def validation_for(
    dataset: Dataset, split: ImageSet, photos: Photos, *, shifted: bool, seed: int
) -> Validation:
    """The dataset's own, else those that the seed's `split` leaves out, else a share of it."""
    if own := (shifted and dataset.shifted_validation) or dataset.validation:
        return Validation(split, own, "the dataset's own")
    spare = photos.checked(Exam(left_out(dataset.train, split)).capped(MOST_LEFT_OUT).images)
    twins = shared_images(spare, split, photos, NEAR) if len(spare) else {}
    if apart := [index for index in range(len(spare)) if index not in twins]:
        source = "training images that the split leaves out"
        return Validation(split, Exam(spare.subset(apart)), source)
    groups = lookalikes(split.pictures, photos, NEAR).tolist()
    ranks = [stable_seed(seed, "validation", picture.identity) for picture in split.pictures]
    if not (held := held_out(split.labels, groups, ranks, SHARE)).any():
        raise InputError(
            "No image can be held out for validation: each class needs two that do not look alike."
        )
    train, images = (split.subset(np.flatnonzero(side).tolist()) for side in (~held, held))
    return Validation(train, Exam(images), f"{SHARE:.0%} of each class, held out from training")
