"""The generative peers' settings, with their authors' values as defaults."""

import math
from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt

from methods.errors import InputError
from methods.search import GUIDANCES, RATES, SearchSpace
from methods.settings import (
    EditSettings,
    GeneratorSettings,
    ModelSettings,
    NonNegative,
    PoolRule,
    Recipe,
    Sampling,
    Settings,
    Share,
    Strengths,
    SynthesizerSettings,
    Use,
)

_DIFF_MIX_RULE = PoolRule(multiplier=5, synthetic_fraction=0.1, spread="even")


class RealGuidanceSettings(EditSettings):
    """As Diff-Mix's authors ran it. The original is on GLIDE."""

    authors: PoolRule | None = _DIFF_MIX_RULE
    strengths: Strengths = (0.1,)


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

    def fitting_uses(self, counts: Sequence[int], generator: GeneratorSettings) -> list[Use]:
        return [Use(generator, 3 * self.steps_per_class * self.images_per_class * len(counts))]

    def fitting_steps(self, counts: Sequence[int]) -> int:
        classes = sum(map(bool, counts))
        return math.ceil(self.steps_per_class * classes / min(self.classes_per_step, classes))


class WordsAndLora(Settings):
    initial_word: str = "ktn"
    """Entry 42,170 of CLIP's vocabulary, which means nothing."""
    lora_rank: PositiveInt = 10
    word_rate_multiplier: PositiveFloat = 1.0
    """The words' learning rate over LoRA's."""
    balanced: bool = False
    """Draw classes evenly, as the authors do on a long tail."""
    training: Recipe = Recipe(
        min_steps=35_000,
        batch_size=8,
        micro_batch=2,
        learning_rate=5e-5,
        schedule="constant",
        warmup=0,
        clip_norm=1.0,
    )
    """The batch is that of the authors' four GPUs. Only LoRA's gradients are clipped."""


class _Tuned(SynthesizerSettings):
    tuning: WordsAndLora = WordsAndLora()

    def shortened(self, share: float) -> Self:
        training = self.tuning.training.shortened(share)
        return self.changed(tuning=self.tuning.changed(training=training))

    def fitting_uses(self, counts: Sequence[int], generator: GeneratorSettings) -> list[Use]:
        return [Use(generator, 3 * self.tuning.training.images_for(sum(counts)))]

    def fitting_steps(self, counts: Sequence[int]) -> int:
        return self.tuning.training.steps_for(sum(counts))


class DiffMixSettings(_Tuned, EditSettings):
    after_fit = frozenset({"strengths", "gamma", "sources"})
    search_space: ClassVar[SearchSpace] = {
        "strengths": [[0.25], [0.5], [0.7], [0.9], [1.0]],
        "gamma": [0.4, 0.8],
        "sampling.guidance": GUIDANCES,
        "tuning.training.learning_rate": RATES,
    }

    authors: PoolRule | None = _DIFF_MIX_RULE
    strengths: Strengths = (0.7,)
    gamma: PositiveFloat = 0.8
    """The target class's share of the label is the strength to this power."""
    sources: Literal["own_class", "any_class", "any_image"] = "any_class"
    """What each source is drawn evenly from. The authors take any image on a long tail."""


class DiffIiSettings(_Tuned):
    search_space: ClassVar[SearchSpace] = {
        "context_share": [0.0, 0.3, 0.6],
        "sampling.guidance": GUIDANCES,
        "tuning.training.learning_rate": RATES,
    }

    context_share: Share = 0.3
    """The first steps, whose prompt also names a scene."""

    def for_fitting(self) -> SynthesizerSettings:
        return DiffMixSettings(generator=self.generator, tuning=self.tuning)


class DiffuseMixSettings(SynthesizerSettings):
    after_fit = frozenset({"styles", "image_guidance", "fractal_share"})
    search_space: ClassVar[SearchSpace] = {
        "image_guidance": [1.0, 1.5, 2.0],
        "fractal_share": [0.0, 0.1, 0.2, 0.3],
        "sampling.guidance": GUIDANCES,
    }

    authors: PoolRule | None = PoolRule(multiplier=9, spread="per_image")
    styles: Annotated[tuple[str, ...], Field(min_length=1)] = (
        *("Autumn", "snowy", "watercolor art", "sunset", "rainbow"),
        *("aurora", "mosaic", "ukiyo-e", "a sketch with crayon"),
    )
    image_guidance: Annotated[float, Field(ge=1)] = 1.5
    fractal_share: Share = 0.2

    def rendering_uses(self, generator: GeneratorSettings, sampling: Sampling) -> list[Use]:
        return [Use(generator, 3 * sampling.steps)]

    def check(self, generator: GeneratorSettings, sampling: Sampling) -> None:
        if generator.library != "instruct_pix2pix":
            raise InputError(
                "it needs InstructPix2Pix, which has no miniature. Use --profile gpu or paper"
            )


class IpAdapterSettings(SynthesizerSettings):
    after_fit = frozenset({"scale", "negative_prompt"})
    search_space: ClassVar[SearchSpace] = {
        "scale": [0.3, 0.5, 0.7, 1.0],
        "sampling.guidance": GUIDANCES,
    }

    adapter: ModelSettings | None = None
    """Its `files` are the adapter's weights, then its image encoder's."""
    scale: NonNegative = 0.5
    """The authors' advice where there is a text prompt too."""
    negative_prompt: str = "monochrome, lowres, bad anatomy, worst quality, low quality"

    def check(self, generator: GeneratorSettings, sampling: Sampling) -> None:
        super().check(generator, sampling)
        if not (self.adapter and len(self.adapter.files) == 2):
            raise InputError(
                "it needs a pre-trained adapter and its image encoder, of which there is no "
                "miniature. Use --profile gpu or paper"
            )
