"""RIDE's settings, with its authors' values as defaults."""

from typing import Annotated, ClassVar

from pydantic import Field, PositiveFloat, PositiveInt

from baselines.rebalancer_settings import HEAD_RECIPE, HEAD_SPACE, CountingSettings
from methods.search import SearchSpace
from methods.settings import NonNegative, Recipe, Share


class RideSettings(CountingSettings):
    search_space: ClassVar[SearchSpace] = {**HEAD_SPACE, "largest_margin": [0.1, 0.3, 0.5]}

    experts: PositiveInt = 3
    scale: PositiveFloat = 30
    largest_margin: NonNegative = 0.5
    diversity: NonNegative = 0.2
    reweight_from: Share = 0.8
    """The share of the steps after which classes get weights and temperatures."""
    beta: Annotated[float, Field(gt=0, lt=1)] = 0.9999
    temperature_spread: Share = 0.02
    training: Recipe = HEAD_RECIPE.changed(
        batch_size=256, learning_rate=0.1, weight_decay=2e-4, warmup=0.05
    )
