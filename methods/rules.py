"""Applies several training rules as one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor

from methods.contracts import Step, TrainingRule
from methods.settings import Settings


class Rules(TrainingRule[Settings]):
    """Their mixing runs in turn. Of the other hooks, at most one rule has its own of each."""

    def __init__(self, rules: Sequence[TrainingRule[Any]]) -> None:
        super().__init__(Settings())
        self.rules = rules
        for rule in rules:
            for hook in rule.hooks() - {"mix"}:
                setattr(self, hook, getattr(rule, hook))

    def hooks(self) -> frozenset[str]:  # type: ignore[override]
        return frozenset(hook for rule in self.rules for hook in rule.hooks())

    def mix(
        self, pixels: Tensor, targets: Tensor, rng: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        for rule in self.rules:
            pixels, targets = rule.mix(pixels, targets, rng)
        return pixels, targets

    def mix_at(
        self, step: Step, pixels: Tensor, targets: Tensor, rng: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        for rule in self.rules:
            pixels, targets = rule.mix_at(step, pixels, targets, rng)
        return pixels, targets
