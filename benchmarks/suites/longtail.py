"""The long-tail protocol: classes of very different sizes."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from benchmarks.datasets.dataset import TestSet
from benchmarks.stages.metrics import GROUPS
from benchmarks.suites.settings import Config, LongTailSettings
from benchmarks.suites.suite import Protocol
from methods.data.images import ImageSet
from methods.seeds import random_for

if TYPE_CHECKING:
    from benchmarks.suites.run_spec import RunSpec


class LongTail(Protocol[LongTailSettings]):
    name = "longtail"
    title = "Long-tail accuracy (%)"
    summary = "Long-tailed training data; head, mid and tail accuracy (Table 3)"
    columns = ("top1", "head", "mid", "tail")
    key_settings = ("longtail.imbalance",)

    def split(self, train: ImageSet, settings: LongTailSettings, seed: int) -> ImageSet:
        """Larger classes rank first. The seed breaks ties between classes, and picks the images."""
        if not settings.imbalance:
            return train
        if settings.cut == "by-label":
            return cut_by_label(train, settings.imbalance)
        rng = random_for(seed, "long tail")
        shuffled = [train.members[label] for label in rng.permutation(len(train.classes))]
        ranked = sorted(shuffled, key=len, reverse=True)
        counts = tail_counts(len(train), len(ranked), settings.imbalance)
        kept = (rng.permutation(members)[:n] for members, n in zip(ranked, counts, strict=True))
        return train.subset(sorted(int(index) for indices in kept for index in indices))

    def completed(self, config: Config, train: ImageSet) -> Config:
        """The groups follow the sizes after the cut, which are the same for every seed."""
        settings = config.longtail.with_imbalance(train.counts)
        if settings.head_above is None or settings.tail_below is None:
            settings = settings.with_groups(self.split(train, settings, seed=0).counts)
        return config.changed(longtail=settings)

    def notes(self, run: RunSpec, train: ImageSet, test: TestSet) -> Iterator[str]:
        limits = run.config.longtail
        head, mid, tail = map(limits.groups(train.counts).count, GROUPS)
        note = f"Groups: {head} head {'class' if head == 1 else 'classes'} (over "
        note += f"{limits.head_above} images), {mid} mid, {tail} tail (under {limits.tail_below})."
        if 0 in (head, mid, tail):
            note += " An empty group is n/a."
        yield note if limits.imbalance else f"{note} The data is used as it is, with no cut."


def cut_by_label(train: ImageSet, imbalance: float) -> ImageSet:
    """The cut of Cao et al. (2019), with their generator and seed, to keep their images."""
    rng, classes, kept = np.random.RandomState(0), len(train.classes), []
    for label, members in enumerate(train.members):
        count = int(len(train) / classes * imbalance ** (label / max(classes - 1, 1)))
        kept += rng.permutation(members)[: max(1, count)].tolist()
    return train.subset(sorted(kept))


def tail_counts(images: int, classes: int, imbalance: float) -> list[int]:
    """Class sizes by rank. The rule is Diff-Mix's, so that its CUB-LT has the same sizes."""
    span = max(classes - 2, 1)
    sizes = (images / classes * imbalance ** (rank / span) for rank in range(classes))
    return [max(1, math.floor(round(size, 6))) for size in sizes]
