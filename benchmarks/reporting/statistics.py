"""Paired differences between rows, with intervals over seeds and over test images."""

from base64 import b64decode
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from benchmarks.reporting.experiments import Row
from benchmarks.reporting.records import Outcomes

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
    if (count := len(differences)) < 2 or np.ptp(differences) < 1e-9:
        return None
    from scipy.special import stdtrit  # It is slow to import.

    mean, error = np.mean(differences), np.std(differences, ddof=1) / np.sqrt(count)
    reach = stdtrit(count - 1, (1 + LEVEL) / 2) * error
    return float(mean - reach), float(mean + reach)


def bootstrap(differences: np.ndarray, strata: Sequence[int]) -> Interval:
    """The percentile interval of the mean of the strata's means, each resampled by itself.

    `differences` take few distinct values, so a resample is a multinomial draw of their counts.
    """
    rng, means = np.random.default_rng(0), np.zeros(RESAMPLES)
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
    return bool(row.first.outcomes and min(row.first.outcomes.strata) < FEWEST_IMAGES)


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
    outcomes = [(a.outcomes, b.outcomes) for a, b in pairs if a.outcomes and b.outcomes]
    # Held-out images differ from seed to seed, so they cannot be paired across seeds.
    can_pair = len(outcomes) == len(pairs) and row.first.score_on == "test"
    if can_pair and metric == row.first.headline and not has_thin_test(row):
        totals = np.sum([_hits(a) - _hits(b) for a, b in outcomes], axis=0)
        low, high = bootstrap(totals, outcomes[0][0].strata)
        if low < high:  # Images that all agree do not show that other images would.
            over_images = (100 * low / len(pairs), 100 * high / len(pairs))
    return Difference(sum(gaps) / len(gaps), len(gaps), t_interval(gaps), over_images)
