"""DA-Fusion's settings, with its authors' values as defaults."""

import math
from collections.abc import Sequence
from typing import ClassVar, Self

from pydantic import PositiveFloat, PositiveInt

from methods.search import RATES, SearchSpace
from methods.settings import ComputeCost, EditSettings, GeneratorSettings, PoolRule, Strengths


class DaFusionSettings(EditSettings):
    search_space: ClassVar[SearchSpace] = {**EditSettings.search_space, "learning_rate": RATES}

    authors: PoolRule | None = PoolRule(
        multiplier=10, synthetic_fraction=0.5, spread="per_image", own_variants=True
    )
    steps_per_class: PositiveInt = 1000
    images_per_class: PositiveInt = 4
    """Images of a class in each of its steps."""
    classes_per_step: PositiveInt = 8
    """How many classes' steps are batched together."""
    one_class_a_pass: bool = False
    """Run them one after another and add up the gradients, to save memory."""
    learning_rate: PositiveFloat = 2e-3
    strengths: Strengths = (0.25, 0.5, 0.75, 1.0)

    def shortened(self, share: float) -> Self:
        return self.changed(steps_per_class=math.ceil(self.steps_per_class * share))

    def fitting_uses(
        self, counts: Sequence[int], generator: GeneratorSettings
    ) -> list[ComputeCost]:
        images = self.steps_per_class * self.images_per_class * len(counts)
        passes = min(self.classes_per_step, sum(map(bool, counts))) if self.one_class_a_pass else 1
        steps = self.steps_for(counts)
        return [ComputeCost(generator, 3 * images, steps=steps, micro_batches=passes)]

    def steps_for(self, counts: Sequence[int]) -> int:
        classes = sum(map(bool, counts))
        return math.ceil(self.steps_per_class * classes / min(self.classes_per_step, classes))
