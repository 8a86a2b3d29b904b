"""Accuracies, in percent. What is undefined is None, never 0."""

from collections.abc import Sequence
from statistics import mean

import numpy as np
from pydantic import BaseModel

from benchmarks.suites.settings import GROUPS, Group

BACKGROUNDS = ("landbird_land", "landbird_water", "waterbird_land", "waterbird_water")


class Scores(BaseModel):
    metrics: dict[str, float | None] = {}
    unavailable: dict[str, str] = {}
    per_class: list[float | None] = []
    tested: list[int] = []
    predictions: list[int] = []


def score(
    logits: np.ndarray,
    labels: Sequence[int],
    groups: Sequence[Group],
    backgrounds: Sequence[int] = (),
) -> Scores:
    """`top1`, `top5` and `backgrounds` are over images. `balanced` and `groups`, over classes."""
    if not np.isfinite(logits).all():
        raise FloatingPointError("The classifier's outputs are not all numbers.")
    truth = np.asarray(labels)
    guesses, own = logits.argmax(1), logits[np.arange(len(truth)), truth, None]
    # Ties go to the lower label, as in `argmax`.
    ahead = (logits > own) | ((logits == own) & (np.arange(len(groups)) < truth[:, None]))
    scores = score_guesses(guesses, labels, groups)
    if len(groups) > 5:
        scores.metrics["top5"] = float(100 * (ahead.sum(1) < 5).mean())
    if len(backgrounds):
        scores.metrics |= _by_background(guesses == truth, np.asarray(backgrounds))
    return scores


def score_guesses(guesses: np.ndarray, labels: Sequence[int], groups: Sequence[Group]) -> Scores:
    truth = np.asarray(labels)
    right = guesses == truth
    tested = np.bincount(truth, minlength=len(groups))
    hits = np.bincount(truth, weights=right, minlength=len(groups))
    per_class = [float(100 * h / n) if n else None for h, n in zip(hits, tested, strict=True)]

    def mean_over(*wanted: Group) -> float | None:
        pairs = zip(per_class, groups, strict=True)
        values = [value for value, group in pairs if value is not None and group in wanted]
        return float(np.mean(values)) if values else None

    metrics: dict[str, float | None] = {
        "top1": float(100 * right.mean()),
        "top5": None,
        "balanced": mean_over(*GROUPS),
        **{str(group): mean_over(group) for group in GROUPS},
    }
    return Scores(
        metrics=metrics, per_class=per_class, tested=tested.tolist(), predictions=guesses.tolist()
    )


def _by_background(right: np.ndarray, groups: np.ndarray) -> dict[str, float | None]:
    """The paper's average is the plain mean of the four, whatever their sizes."""
    parts = {name: right[groups == number] for number, name in enumerate(BACKGROUNDS)}
    found = {name: float(100 * part.mean()) for name, part in parts.items() if len(part)}
    if len(found) == len(parts):
        found |= {"group_mean": mean(found.values()), "worst_group": min(found.values())}
    return {name: found.get(name) for name in (*BACKGROUNDS, "group_mean", "worst_group")}
