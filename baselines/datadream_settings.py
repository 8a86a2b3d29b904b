"""DataDream's settings, with its authors' values as defaults."""

from collections.abc import Sequence
from typing import ClassVar, Self

from pydantic import PositiveInt

from baselines.text_to_image_settings import TextToImageSettings
from methods.search import GUIDANCES, RATES, SearchSpace
from methods.settings import ComputeCost, GeneratorSettings, Recipe


class DataDreamSettings(TextToImageSettings):
    search_space: ClassVar[SearchSpace] = {
        "training.learning_rate": RATES,
        "sampling.guidance": GUIDANCES,
    }

    lora_rank: PositiveInt = 16
    balanced: bool = False
    """Draw classes evenly. Its authors' data is balanced already."""
    training: Recipe = Recipe(epochs=200, batch_size=8, learning_rate=1e-4, warmup=0.0025)
    """The warm-up is their 100 steps, at 16 shots of 100 classes."""

    def shortened(self, share: float) -> Self:
        return self.changed(training=self.training.shortened(share))

    def fitting_uses(
        self, counts: Sequence[int], generator: GeneratorSettings
    ) -> list[ComputeCost]:
        return [self.training.compute_cost(generator, sum(counts))]
