"""Mixup (Zhang et al., 2018)."""

import numpy as np
from torch import Tensor

from baselines.mixup_settings import MixupSettings
from methods.contracts import BatchMixer


class Mixup(BatchMixer[MixupSettings]):
    def mix(
        self, pixels: Tensor, targets: Tensor, rng: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        if rng.random() >= self.settings.probability:
            return pixels, targets
        share = float(rng.beta(self.settings.alpha, self.settings.alpha))
        partners = rng.permutation(len(pixels)).tolist()
        mixed, share = self.combine(pixels, pixels[partners], share, rng)
        return mixed, share * targets + (1 - share) * targets[partners]

    def combine(
        self, pixels: Tensor, partner: Tensor, share: float, rng: np.random.Generator
    ) -> tuple[Tensor, float]:
        """The mixed pixels, and the share of them that is `pixels`."""
        return share * pixels + (1 - share) * partner, share
