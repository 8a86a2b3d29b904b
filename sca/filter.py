"""Drops the images that fit their prompt or their source worst (Section 3.3)."""

from collections.abc import Mapping, Sequence

import numpy as np


def keep_best(
    targets: Sequence[int],
    scores: Mapping[str, Sequence[float]],
    drop: float,
    per_class: bool = False,
) -> list[bool]:
    """Reject the lowest `drop` by any score, but leave each class its best image.

    That share is of the whole pool or, with `per_class`, of each class.
    """
    labels, values = np.asarray(targets), np.array(list(scores.values()))
    kept = np.zeros(len(labels), bool)
    by_class = np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])
    for rows in by_class if per_class else [np.arange(len(labels))]:
        worst_rank = np.argsort(values[:, rows], axis=1, kind="stable").argsort(axis=1).min(axis=0)
        kept[rows] = worst_rank >= int(drop * len(rows))
        best_of_class = {labels[row]: row for row in rows[np.argsort(worst_rank, kind="stable")]}
        kept[list(best_of_class.values())] = True
    return [bool(flag) for flag in kept]
