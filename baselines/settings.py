"""The peers' settings, with their authors' values as defaults."""

import math
from collections.abc import Sequence
from statistics import mean
from typing import Annotated, Self

from pydantic import Field, PositiveFloat, PositiveInt

from methods.errors import InputError
from methods.settings import (
    GeneratorSettings,
    Recipe,
    Sampling,
    Settings,
    Share,
    SynthesizerSettings,
    Use,
)

Strength = Annotated[float, Field(gt=0, le=1)]


class MixupSettings(Settings):
    probability: Share = 0.5
    """The share of batches that are mixed, as in the SCA paper."""
    alpha: PositiveFloat = 1.0
    """Each batch's own share is drawn from Beta(alpha, alpha)."""


class CutMixSettings(MixupSettings):
    probability: Share = 0.3


class DaFusionSettings(SynthesizerSettings):
    after_fit = frozenset({"strengths"})

    steps_per_class: PositiveInt = 1000
    images_per_class: PositiveInt = 4
    """Images of a class in each of its steps."""
    classes_per_step: PositiveInt = 8
    """How many classes' steps are batched together."""
    one_class_a_pass: bool = False
    """Run them one after another and add up the gradients, to save memory."""
    learning_rate: PositiveFloat = 2e-3
    strengths: Annotated[tuple[Strength, ...], Field(min_length=1)] = (0.25, 0.5, 0.75, 1.0)

    def shortened(self, share: float) -> Self:
        return self.changed(steps_per_class=math.ceil(self.steps_per_class * share))

    def fitting_uses(self, counts: Sequence[int], generator: GeneratorSettings) -> list[Use]:
        return [Use(generator, 3 * self.steps_per_class * self.images_per_class * len(counts))]

    def rendering_uses(self, generator: GeneratorSettings, sampling: Sampling) -> list[Use]:
        return [Use(generator, sampling.passes * mean(self.strengths))]

    def check(self, sampling: Sampling) -> None:
        if sampling.steps_at(min(self.strengths)) < 1:
            raise InputError(
                f"DA-Fusion's strength {min(self.strengths)} of {sampling.steps} sampling steps "
                "leaves no step to run. Raise sampling.steps or da-fusion.strengths."
            )


class SecondStageSettings(Settings):
    training: Recipe = Recipe(
        epochs=40, batch_size=512, optimiser="sgd", learning_rate=0.2, weight_decay=5e-4, warmup=0
    )
