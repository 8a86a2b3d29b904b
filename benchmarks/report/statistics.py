"""Is a difference more than noise: that of seeds, and that of the choice of test images?"""

import math
from base64 import b64decode
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import stdtrit

from benchmarks.report.experiments import Row
from benchmarks.report.records import Outcomes

LEVEL = 0.95
RESAMPLES = 1000
LEAST_GAP = 1.0
"""Points. A share of a smaller gap would be mostly noise."""
FEWEST_IMAGES = 5
"""In each class or group that is resampled by itself. A bootstrap of n images shows only
(n - 1) / n of their variance, and none of one image's."""
Interval = tuple[float, float]


@dataclass(frozen=True)
class Difference:
    mean: float
    seeds: int
    over_seeds: Interval | None
    over_images: Interval | None


def t_interval(differences: Sequence[float]) -> Interval | None:
    """One seed says nothing of the spread, and nor do a few that agree on a coarse test."""
    if (count := len(differences)) < 2 or np.ptp(differences) < 1e-9:
        return None
    mean, error = np.mean(differences), np.std(differences, ddof=1) / np.sqrt(count)
    reach = stdtrit(count - 1, (1 + LEVEL) / 2) * error
    return float(mean - reach), float(mean + reach)


def bootstrap(differences: np.ndarray, strata: Sequence[int]) -> Interval:
    """The percentile interval of the mean of the strata's means, each resampled by itself.

    `differences` are whole numbers, and few distinct ones, so a resample is only their counts.
    """
    least, sizes = int(differences.min()), np.asarray(strata)
    values = np.arange(least, differences.max() + 1)
    cells = np.repeat(np.arange(len(sizes)), sizes) * len(values) + differences - least
    counts = np.bincount(cells, minlength=len(sizes) * len(values)).reshape(len(sizes), -1)
    means = np.zeros(RESAMPLES)
    for number, (size, own) in enumerate(zip(strata, counts, strict=True)):
        means += _resampled_sums(own, number) / size + least
    means, cut = np.sort(means) / len(strata), round(RESAMPLES * (1 - LEVEL) / 2)
    return float(means[cut - 1]), float(means[-cut])


def _resampled_sums(counts: np.ndarray, stratum: int) -> np.ndarray:
    """Of resamples of `counts[v]` times each value v, at even steps of their exact distribution.

    That is one value's convolved with itself, which is far quicker than drawing them.
    """
    size, values = counts.sum(), np.arange(len(counts))
    mean = counts @ values / size
    # Sums wrap around this width, which holds all but a negligible share of them.
    width = 2 ** math.ceil(
        math.log2(12 * math.sqrt(counts @ (values - mean) ** 2) + 8 * len(counts))
    )
    chances = np.fft.irfft(np.fft.rfft(counts / size, width) ** size, width)
    first = round(size * mean) - width // 2
    return first + np.searchsorted(np.roll(chances, -first).cumsum(), _steps(stratum))


@cache
def _steps(stratum: int) -> np.ndarray:
    """In an order of the stratum's own, so that strata vary independently."""
    return (np.random.default_rng(stratum).permutation(RESAMPLES) + 0.5) / RESAMPLES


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
