"""LAS's settings, with its authors' values as defaults."""

from typing import ClassVar

from pydantic import PositiveFloat

from baselines.rebalancer_settings import HEAD_RECIPE, HEAD_SPACE, CountingSettings
from methods.search import SearchSpace
from methods.settings import Recipe, Share


class LasSettings(CountingSettings):
    search_space: ClassVar[SearchSpace] = {**HEAD_SPACE, "head_smoothing": [0.1, 0.3, 0.5]}

    head_smoothing: Share = 0.3
    tail_smoothing: Share = 0.0
    layer_rate_multiplier: PositiveFloat = 0.05
    """The last layer's learning rate over the scales'."""
    training: Recipe = HEAD_RECIPE.changed(batch_size=256, learning_rate=0.1)
