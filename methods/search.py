"""How a method says which of its settings `tune` may vary, and over what."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Times:
    """The profile's value times one of these, so that one space suits models of any size."""

    factors: Sequence[float]


@dataclass(frozen=True)
class Between:
    """Any number from `low` to `high`. With `log`, each order of magnitude is as likely."""

    low: float
    high: float
    log: bool = False


Values = Sequence[Any] | Times | Between
"""A sequence lists the values themselves."""
SearchSpace = Mapping[str, Values]
"""The values to try for each key in the method's table, such as `training.learning_rate`."""

RATES = Times((1 / 3, 1, 3))
GUIDANCES = Times((0.5, 0.75, 1, 1.5))
