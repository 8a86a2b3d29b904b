"""Diff-II's settings, with its authors' values as defaults."""

from typing import ClassVar

from baselines.diff_mix_settings import DiffMixSettings, WordsAndLoraSettings
from methods.search import GUIDANCES, RATES, SearchSpace
from methods.settings import Share, SynthesizerSettings


class DiffIiSettings(WordsAndLoraSettings):
    search_space: ClassVar[SearchSpace] = {
        "context_share": [0.0, 0.3, 0.6],
        "sampling.guidance": GUIDANCES,
        "tuning.training.learning_rate": RATES,
    }

    context_share: Share = 0.3
    """The first steps, whose prompt also names a scene."""

    def for_fitting(self) -> SynthesizerSettings:
        return DiffMixSettings(generator=self.generator, tuning=self.tuning)
