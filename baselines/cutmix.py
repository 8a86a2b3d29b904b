"""CutMix (Yun et al., 2019): Mixup's draws, with a pasted box in place of the blend."""

import math

import numpy as np
from torch import Tensor

from baselines.mixup import Mixup


class CutMix(Mixup):
    def combine(
        self, pixels: Tensor, partner: Tensor, share: float, rng: np.random.Generator
    ) -> tuple[Tensor, float]:
        return paste_box(pixels, partner, share, rng)


def paste_box(
    pixels: Tensor, partner: Tensor, share: float, rng: np.random.Generator
) -> tuple[Tensor, float]:
    """Leaves about that `share` of each image, and returns the share that it has truly left."""
    rows, columns = (_span(side, share, int(rng.integers(side))) for side in pixels.shape[2:])
    mixed = pixels.clone()
    mixed[..., rows, columns] = partner[..., rows, columns]
    # The box may be clipped at the edge, so the label follows its true area.
    return mixed, 1 - pixels[..., rows, columns].numel() / pixels.numel()


def _span(side: int, share: float, centre: int) -> slice:
    reach = int(side * math.sqrt(1 - share)) // 2
    return slice(max(centre - reach, 0), centre + reach)
