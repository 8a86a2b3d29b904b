"""Mixup's settings."""

from typing import ClassVar

from pydantic import PositiveFloat

from methods.search import SearchSpace
from methods.settings import Settings, Share


class MixupSettings(Settings):
    search_space: ClassVar[SearchSpace] = {
        "probability": [0.05, 0.15, 0.3, 0.5, 1.0],
        "alpha": [0.2, 0.5, 1.0, 2.0],
    }

    probability: Share = 0.5
    """The share of batches that are mixed, as in the SCA paper."""
    alpha: PositiveFloat = 1.0
    """Each batch's own share is drawn from Beta(alpha, alpha)."""
