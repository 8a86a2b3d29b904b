"""Every metric: its title, digits and direction, and how a classifier's is computed.

Accuracies are in percent. What is undefined is None, and never 0.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from statistics import mean
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel

ClassGroup = Literal["head", "mid", "tail"]
GROUPS: tuple[ClassGroup, ...] = ("head", "mid", "tail")


@dataclass(frozen=True)
class Predictions:
    """A model's answers on a test set."""

    guesses: np.ndarray
    labels: np.ndarray
    class_groups: Sequence[ClassGroup]
    ranks: np.ndarray | None = None
    """For each image, how many classes came before the true one. None without logits."""
    image_groups: Sequence[str] = ()
    """Each image's group, in a shifted test."""
    group_names: Sequence[str] = ()
    """The groups that the dataset has, even if no image here is in one."""

    @classmethod
    def of_logits(
        cls, logits: np.ndarray, labels: Sequence[int], class_groups: Sequence[ClassGroup]
    ) -> Self:
        if not np.isfinite(logits).all():
            raise FloatingPointError("The classifier's outputs are not all numbers.")
        truth = np.asarray(labels)
        true_logit = logits[np.arange(len(truth)), truth, None]
        # Ties go to the lower label, as in `argmax`.
        wins_tie = (logits == true_logit) & (np.arange(len(class_groups)) < truth[:, None])
        return cls(logits.argmax(1), truth, class_groups, ((logits > true_logit) | wins_tie).sum(1))

    @cached_property
    def right(self) -> np.ndarray:
        return self.guesses == self.labels

    @cached_property
    def tested(self) -> np.ndarray:
        return np.bincount(self.labels, minlength=len(self.class_groups))

    @cached_property
    def by_class(self) -> list[float | None]:
        hits = np.bincount(self.labels, weights=self.right, minlength=len(self.class_groups))
        return [float(100 * h / n) if n else None for h, n in zip(hits, self.tested, strict=True)]

    @cached_property
    def by_group(self) -> dict[str, float | None]:
        parts = {name: self.right[np.array(self.image_groups) == name] for name in self.group_names}
        return {name: _percent(part) if len(part) else None for name, part in parts.items()}


@dataclass(frozen=True)
class Metric:
    name: str
    """Its name in records, thresholds and MLflow."""
    title: str
    """Its heading in tables."""
    compute: Callable[[Predictions], float | None] | None = None
    """None for a metric that a stage measures by itself, as those of pools are."""
    averages: Literal["images", "classes", "groups"] = "images"
    """What weighs equally in it. The bootstrap resamples each class or group by itself."""
    digits: int | None = None
    """For one that is not in percent. A percentage has one digit, or two in the paper's tables."""
    lower_is_better: bool = False


def _percent(hits: np.ndarray) -> float:
    return float(100 * hits.mean())


def _top5(predictions: Predictions) -> float | None:
    if predictions.ranks is None or len(predictions.class_groups) <= 5:
        return None
    return _percent(predictions.ranks < 5)


def _over_classes(groups: Collection[ClassGroup], predictions: Predictions) -> float | None:
    pairs = zip(predictions.by_class, predictions.class_groups, strict=True)
    values = [value for value, group in pairs if value is not None and group in groups]
    return float(np.mean(values)) if values else None


def _over_groups(combine: Callable[[list[float]], float], predictions: Predictions) -> float | None:
    values = [value for value in predictions.by_group.values() if value is not None]
    return combine(values) if len(values) == len(predictions.by_group) else None


METRICS = {
    metric.name: metric
    for metric in (
        Metric("top1", "Top-1", lambda predictions: _percent(predictions.right)),
        Metric("top5", "Top-5", _top5),
        Metric("balanced", "Balanced", partial(_over_classes, GROUPS), averages="classes"),
        Metric("head", "Head", partial(_over_classes, ["head"]), averages="classes"),
        Metric("mid", "Mid", partial(_over_classes, ["mid"]), averages="classes"),
        Metric("tail", "Tail", partial(_over_classes, ["tail"]), averages="classes"),
        # The paper's average is the plain mean of the groups, whatever their sizes.
        Metric("group_mean", "Avg.", partial(_over_groups, mean), averages="groups"),
        Metric("worst_group", "Worst", partial(_over_groups, min), averages="groups"),
        Metric("unreadable", "Unreadable", lower_is_better=True),
        Metric("dreamsim", "DreamSim ↓", digits=4, lower_is_better=True),
        Metric("vendi", "Vendi ↑", digits=2),
        Metric("clip_t", "CLIP-T ↑", digits=4),
        Metric("gen_top1", "Gen. top-1"),
        Metric("gen_top5", "Gen. top-5"),
        Metric("traits", "All traits"),
        Metric("habitat", "Habitat"),
        Metric("subject", "Subject alone", digits=2),
        Metric("background", "Background alone", digits=2),
    )
}


def find_metric(name: str) -> Metric:
    """A name that is not listed, such as that of a dataset's group, is an accuracy."""
    return METRICS.get(name) or Metric(name, name)


class Scores(BaseModel):
    metrics: dict[str, float | None] = {}
    unavailable: dict[str, str] = {}
    per_class: list[float | None] = []
    tested: list[int] = []
    predictions: list[int] = []


def score(predictions: Predictions) -> Scores:
    """Every metric that applies, and the accuracy of each group in a shifted test."""
    values = {
        name: metric.compute(predictions)
        for name, metric in METRICS.items()
        if metric.compute and (metric.averages != "groups" or predictions.group_names)
    }
    return Scores(
        metrics=values | predictions.by_group,
        per_class=predictions.by_class,
        tested=predictions.tested.tolist(),
        predictions=predictions.guesses.tolist(),
    )
