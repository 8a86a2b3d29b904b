"""Paired differences between rows, with intervals over seeds and over test images."""

from base64 import b64decode
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from benchmarks.reporting.experiments import Row, grouped
from benchmarks.reporting.records import Outcomes, Record

LEVEL = 0.95
RESAMPLES = 2000
LEAST_GAP = 1.0
"""In points. A share of a smaller gap would be mostly noise."""
FEWEST_IMAGES = 5
"""The fewest in each class or group that is resampled. A bootstrap of n images shows only
(n - 1) / n of their variance, and none of one image's."""
Interval = tuple[float, float]


@dataclass(frozen=True)
class Difference:
    mean: float
    seeds: int
    over_seeds: Interval | None
    over_images: Interval | None


def t_interval(differences: Sequence[float]) -> Interval | None:
    """Student's interval of the mean. None for one seed, or for seeds that all agree."""
    if (seeds := len(differences)) < 2 or np.ptp(differences) < 1e-9:
        return None
    from scipy.special import stdtrit  # It is slow to import.

    mean, error = np.mean(differences), np.std(differences, ddof=1) / np.sqrt(seeds)
    reach = stdtrit(seeds - 1, (1 + LEVEL) / 2) * error
    return float(mean - reach), float(mean + reach)


def bootstrap(differences: np.ndarray, strata: Sequence[int]) -> Interval:
    """The percentile interval of the mean of the strata's means, each resampled by itself.

    `differences` take few distinct values, so a resample is a multinomial draw of their counts.
    """
    # NumPy keeps only this generator's draws the same in every release, so tables stay as cited.
    rng, means = np.random.RandomState(0), np.zeros(RESAMPLES)
    for stratum in np.split(differences, np.cumsum(strata)[:-1]):
        values, counts = np.unique(stratum, return_counts=True)
        resamples = rng.multinomial(len(stratum), counts / len(stratum), RESAMPLES)
        means += resamples @ values / len(stratum)
    low, high = np.quantile(means / len(strata), [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    return float(low), float(high)


def gap_closed(row: Row, floor: Row, ceiling: Row) -> float | None:
    """How far the row's headline is on the way from `floor` to `ceiling`, in percent.

    None unless all three have the same seeds, and the ceiling is clearly above the floor.
    """
    gain, gap = difference(row, floor), difference(ceiling, floor)
    if not (gain and gap and row.seeds == floor.seeds == ceiling.seeds) or gap.mean < LEAST_GAP:
        return None
    return 100 * gain.mean / gap.mean


def has_thin_test(row: Row) -> bool:
    """Whether it has too few test images for an interval over them."""
    sizes = Counter[int]()
    for record in {r.provenance.get("fold"): r for r in row.records.values()}.values():
        sizes.update(_strata(record))
    return bool(sizes) and min(sizes.values()) < FEWEST_IMAGES


def _strata(record: Record) -> dict[int, int]:
    """The size of each stratum, by a number that means the same class in every fold."""
    if not record.outcomes:
        return {}
    strata = record.outcomes.strata
    if record.headline != "balanced" or "fold" not in record.provenance:
        return dict(enumerate(strata))
    return {label: size for label, size in enumerate(record.classes["tested"]) if size}


def _over_images(pairs: Sequence[tuple[Record, Record]]) -> Interval | None:
    """Each test image counts once, with its mean over the seeds that were tested on it."""
    strata: dict[int, list[np.ndarray]] = {}
    for fold in grouped(pairs, lambda pair: pair[0].provenance.get("fold")).values():
        gaps = [_hits(a.outcomes) - _hits(b.outcomes) for a, b in fold if a.outcomes and b.outcomes]
        if len(gaps) < len(fold):
            return None
        sizes = _strata(fold[0][0])
        parts = np.split(np.mean(gaps, axis=0), np.cumsum(list(sizes.values()))[:-1])
        for stratum, part in zip(sizes, parts, strict=True):
            strata.setdefault(stratum, []).append(part)
    pooled = [np.concatenate(parts) for parts in strata.values()]
    low, high = bootstrap(np.concatenate(pooled), [len(stratum) for stratum in pooled])
    # Images that all agree do not show that other images would.
    return (100 * low, 100 * high) if low < high else None


def _hits(outcomes: Outcomes) -> np.ndarray:
    bits = np.frombuffer(b64decode(outcomes.hits), np.uint8)
    return np.unpackbits(bits, count=sum(outcomes.strata)).view(np.int8)


@cache
def difference(row: Row, other: Row, metric: str | None = None) -> Difference | None:
    """Paired by seed, over the seeds in which both had the same split.

    The default `metric` is the headline, which alone has an interval over images.
    """
    metric = metric or row.first.headline
    both = [(row.records[seed], other.records[seed]) for seed in row.seeds if seed in other.records]
    pairs = [(a, b) for a, b in both if a.provenance.get("split") == b.provenance.get("split")]
    scores = [(a.metrics.get(metric), b.metrics.get(metric)) for a, b in pairs]
    gaps = [a - b for a, b in scores if a is not None and b is not None]
    if not gaps or len(gaps) < len(pairs):
        return None
    over_images = None
    # Held-out images differ from seed to seed, so they cannot be paired across seeds.
    if row.first.score_on == "test" and metric == row.first.headline and not has_thin_test(row):
        over_images = _over_images(pairs)
    return Difference(sum(gaps) / len(gaps), len(gaps), t_interval(gaps), over_images)
