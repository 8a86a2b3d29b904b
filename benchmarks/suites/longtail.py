"""The long-tail protocol's training data."""

import math

from methods.data.images import ImageSet
from methods.seeds import random_for


def tail_counts(images: int, classes: int, imbalance: float) -> list[int]:
    """Class sizes by rank, by Diff-Mix's rule, so that its CUB-LT has the same sizes."""
    span = max(classes - 2, 1)
    sizes = (images / classes * imbalance ** (rank / span) for rank in range(classes))
    return [max(1, math.floor(round(size, 6))) for size in sizes]


def cut_tail(train: ImageSet, imbalance: float, seed: int) -> ImageSet:
    """Larger classes rank first. The seed breaks ties between classes, and picks the images."""
    rng = random_for(seed, "long tail")
    shuffled = [train.members[label] for label in rng.permutation(len(train.classes))]
    ranked = sorted(shuffled, key=len, reverse=True)
    counts = tail_counts(len(train), len(ranked), imbalance)
    kept = (rng.permutation(members)[:n] for members, n in zip(ranked, counts, strict=True))
    return train.subset(sorted(int(index) for indices in kept for index in indices))
