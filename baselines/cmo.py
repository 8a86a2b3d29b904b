"""CMO (Park et al., 2022): CutMix whose pasted boxes come mostly from the rare classes."""

import numpy as np
from torch import Tensor

from baselines.cmo_settings import CmoSettings
from baselines.cutmix import paste_box
from methods.contracts import Step, TrainingRule


class Cmo(TrainingRule[CmoSettings]):
    def mix_at(
        self, step: Step, pixels: Tensor, targets: Tensor, rng: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        settings, data = self.settings, step.data
        is_on = settings.plain_share <= step.progress < 1 - settings.plain_share
        if not (is_on and rng.random() < settings.probability):
            return pixels, targets
        share = rng.beta(settings.alpha, settings.alpha)
        # With each image weighing one over its class's size, every class is as likely.
        partners = data.batch(step.rows.stop, int(rng.integers(2**62)), 0, balanced=True)[step.rows]
        mixed, share = paste_box(pixels, step.load(partners), share, rng)
        return mixed, share * targets + (1 - share) * data.labels(partners)
