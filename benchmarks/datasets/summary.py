"""Which classes a test says too little about."""

from methods.data.images import ImageSet
from methods.errors import few

TOO_FEW = 5
"""With fewer test images, one of them moves a class's accuracy by 25 points or more."""


def thin_classes(test: ImageSet) -> list[str]:
    return [c.title for c, count in zip(test.classes, test.counts, strict=True) if count < TOO_FEW]


def thin_classes_notes(train: ImageSet, test: ImageSet) -> list[str]:
    unseen = [c.title for c, count in zip(train.classes, train.counts, strict=True) if not count]
    found = {
        f"Too few test images to judge (under {TOO_FEW})": thin_classes(test),
        "No training images, so their test images count as errors": unseen,
    }
    return [f"{what}: {few(names)}." for what, names in found.items() if names]
