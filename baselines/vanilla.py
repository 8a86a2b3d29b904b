"""The reference: batches as they are."""

import numpy as np
from torch import Tensor

from methods.contracts import BatchMixer
from methods.settings import Settings


class Vanilla(BatchMixer[Settings]):
    def mix(
        self, pixels: Tensor, targets: Tensor, rng: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        return pixels, targets
