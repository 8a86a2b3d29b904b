"""The part of a dataset's training split that each protocol learns from."""

import math
from collections.abc import Sequence

from benchmarks.config.settings import Config
from benchmarks.suites.catalogue import Suite
from benchmarks.suites.settings import LongTail
from methods.data.images import ImageSet
from methods.seeds import random_for

LOPSIDED = 3
"""The largest class's size over the smallest's, from which data counts as long-tailed already."""
IMBALANCE = 0.05


def training_split(train: ImageSet, protocol: Suite, config: Config, seed: int) -> ImageSet:
    if protocol.few_shot:
        return draw_shots(train, config.fewshot.shots, seed)
    if protocol.name == "longtail" and config.longtail.imbalance:
        return cut_tail(train, config.longtail.imbalance, seed)
    return train


def draw_shots(train: ImageSet, shots: int, seed: int) -> ImageSet:
    """A smaller class is taken whole. For a seed, fewer shots are a part of more."""
    classes = enumerate(train.members)
    drawn = (random_for(seed, "shots", label).permutation(own)[:shots] for label, own in classes)
    return train.subset(sorted(int(index) for indices in drawn for index in indices))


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


def is_lopsided(counts: Sequence[int]) -> bool:
    return max(counts) >= LOPSIDED * min(filter(None, counts))


def completed(given: LongTail, train: ImageSet, protocol: Suite) -> LongTail:
    """Lopsided data is not cut. The groups are thirds of the range of sizes, on a log scale."""
    imbalance, head_above, tail_below = given.imbalance, given.head_above, given.tail_below
    if imbalance is None:
        imbalance = 0 if is_lopsided(train.counts) else IMBALANCE
    if head_above is None or tail_below is None:
        is_cut = imbalance and protocol.name == "longtail"
        counts = (cut_tail(train, imbalance, 0) if is_cut else train).counts
        least = min(filter(None, counts))
        lower, upper = (round(least * (max(counts) / least) ** (n / 3), 6) for n in (1, 2))
        if head_above is None:
            head_above = max(math.floor(upper), (tail_below or 0) - 1)
        if tail_below is None:
            tail_below = min(math.ceil(lower), head_above + 1)
    return LongTail(imbalance=imbalance, head_above=head_above, tail_below=tail_below)
