"""TrivialAugment's settings."""

from typing import ClassVar

from methods.search import SearchSpace
from methods.settings import Settings, Share


class TrivialAugmentSettings(Settings):
    search_space: ClassVar[SearchSpace] = {"reach": [0.25, 0.5, 0.75, 1.0]}

    reach: Share = 1.0
    """The share of each operation's range that is used. Its authors use all of it."""
