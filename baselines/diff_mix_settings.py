"""Diff-Mix's settings, with its authors' values as defaults."""

from collections.abc import Sequence
from typing import ClassVar, Literal, Self

from pydantic import PositiveFloat, PositiveInt

from methods.search import GUIDANCES, RATES, SearchSpace
from methods.settings import (
    ComputeCost,
    EditSettings,
    GeneratorSettings,
    PoolRule,
    Recipe,
    Settings,
    Strengths,
    SynthesizerSettings,
)

DIFF_MIX_RULE = PoolRule(multiplier=5, synthetic_fraction=0.1, spread="even")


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


class WordsAndLoraSettings(SynthesizerSettings):
    tuning: WordsAndLora = WordsAndLora()

    def shortened(self, share: float) -> Self:
        training = self.tuning.training.shortened(share)
        return self.changed(tuning=self.tuning.changed(training=training))

    def fitting_uses(
        self, counts: Sequence[int], generator: GeneratorSettings
    ) -> list[ComputeCost]:
        return [self.tuning.training.compute_cost(generator, sum(counts))]


class DiffMixSettings(WordsAndLoraSettings, EditSettings):
    after_fit = frozenset({"strengths", "gamma", "sources"})
    search_space: ClassVar[SearchSpace] = {
        "strengths": [[0.25], [0.5], [0.7], [0.9], [1.0]],
        "gamma": [0.4, 0.8],
        "sampling.guidance": GUIDANCES,
        "tuning.training.learning_rate": RATES,
    }

    authors: PoolRule | None = DIFF_MIX_RULE
    strengths: Strengths = (0.7,)
    gamma: PositiveFloat = 0.8
    """The target class's share of the label is the strength to this power."""
    sources: Literal["own_class", "any_class", "any_image"] = "any_class"
    """What each source is drawn evenly from. The authors take any image on a long tail."""
