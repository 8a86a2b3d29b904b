"""Accuracies, in percent. What is undefined is None, never 0."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from benchmarks.suites.settings import GROUPS, Group


class Scores(BaseModel):
    metrics: dict[str, float | None]
    per_class: list[float | None]
    predictions: list[int]


def score(logits: np.ndarray, labels: Sequence[int], groups: Sequence[Group]) -> Scores:
    """`top1` and `top5` are over images. `balanced` and the groups are means over classes."""
    if not np.isfinite(logits).all():
        raise FloatingPointError("The classifier's outputs are not all numbers.")
    truth = np.asarray(labels)
    ranked = np.argsort(-logits, axis=1, kind="stable")[:, :5]
    right = ranked[:, 0] == truth
    tested = np.bincount(truth, minlength=len(groups))
    hits = np.bincount(truth, weights=right, minlength=len(groups))
    per_class = [float(100 * h / n) if n else None for h, n in zip(hits, tested, strict=True)]

    def mean_over(*wanted: Group) -> float | None:
        pairs = zip(per_class, groups, strict=True)
        values = [value for value, group in pairs if value is not None and group in wanted]
        return float(np.mean(values)) if values else None

    metrics: dict[str, float | None] = {
        "top1": float(100 * right.mean()),
        "top5": float(100 * (ranked == truth[:, None]).any(1).mean()) if len(groups) > 5 else None,
        "balanced": mean_over(*GROUPS),
        **{str(group): mean_over(group) for group in GROUPS},
    }
    return Scores(metrics=metrics, per_class=per_class, predictions=ranked[:, 0].tolist())
