"""Whitens the concepts for the adapter, which is no part of the paper.

Most of their variance lies in a few directions, so the others take long to learn from.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn

from methods import hardware


@dataclass(frozen=True)
class Whitening:
    """ZCA: `(concepts - mean) @ matrix` has a variance of one, averaged over its directions."""

    mean: Tensor
    matrix: Tensor

    @classmethod
    def of(cls, batches: Iterable[tuple[Tensor, Tensor]], ridge: float) -> Self:
        """From batches of concepts and their weights, which sum to one over all batches.

        `ridge` times the mean eigenvalue is added to each, so that noise is not blown up.
        """
        mean = moments = torch.zeros((), dtype=torch.float64)
        for concepts, weights in batches:
            rows = concepts.cpu().double()
            weighted = weights.double()[:, None] * rows
            mean, moments = mean + weighted.sum(0), moments + weighted.T @ rows
        variances, directions = torch.linalg.eigh(moments - torch.outer(mean, mean))
        variances = variances.clamp(min=1e-12)  # One photo, or copies of it, have none.
        damped = variances + ridge * variances.mean()
        gains = (damped * (variances / damped).mean()).rsqrt()
        matrix = directions * gains @ directions.T
        return cls(mean.float().to(hardware.device()), matrix.float().to(hardware.device()))

    def __call__(self, concepts: Tensor) -> Tensor:
        with hardware.full_precision():
            return (concepts.float() - self.mean) @ self.matrix

    @torch.no_grad()
    def fold_into(self, layer: nn.Linear) -> None:
        """The layer then takes plain concepts, so a saved adapter is an ordinary one."""
        layer.weight.copy_(layer.weight @ self.matrix)
        layer.bias.sub_(layer.weight @ self.mean)
