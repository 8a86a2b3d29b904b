"""Drops the images that fit their prompt or their source worst (Section 3.3)."""

from collections.abc import Mapping, Sequence

import numpy as np


def keep_best(
    targets: Sequence[int], scores: Mapping[str, Sequence[float]], drop: float
) -> list[bool]:
    """Reject the lowest `drop` of the pool by any score, but leave each class its best image."""
    ranks = np.argsort(list(scores.values()), axis=1, kind="stable").argsort(axis=1)
    worst_rank = ranks.min(axis=0)
    kept = worst_rank >= int(drop * len(targets))
    best_of_class = {targets[index]: index for index in np.argsort(worst_rank, kind="stable")}
    kept[list(best_of_class.values())] = True
    return [bool(flag) for flag in kept]
