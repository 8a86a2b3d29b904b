"""Muon (Jordan et al., 2024), which makes the most of a short training budget.

The versions in torch and timm always orthogonalise in bf16, which crawls on CPUs that lack it.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from typing import Any

import torch
from timm.optim.muon import _COEFFICIENTS, zeropower_via_newtonschulz
from torch import Tensor, nn

from methods import hardware
from methods.settings import Recipe

MOMENTUM = 0.95
NARROWEST = 16
"""A narrower matrix, such as that of a LoRA of low rank, is left to AdamW."""
BATCH_NUMBERS = 2**22
"""The most numbers in the matrices that are orthogonalised together, which bounds the memory."""


class Muon(torch.optim.AdamW):
    """Orthogonalised momentum for the matrices of `model`'s layers, and AdamW for all the rest."""

    def __init__(self, model: nn.Module, recipe: Recipe, parameters: Iterable[Any]) -> None:
        self.matrices = {
            layer.weight
            for layer in model.modules()
            if isinstance(layer, nn.Linear | nn.Conv2d) and min(layer.weight.shape[:2]) >= NARROWEST
        }
        super().__init__(parameters, recipe.learning_rate, (0.9, 0.99), weight_decay=0, fused=True)
        self.decay = recipe.weight_decay
        # In float16, the scaler must then unscale the gradients and skip a step that overflowed.
        self._step_supports_amp_scaling = False

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            matrices = [w for w in group["params"] if w in self.matrices and w.grad is not None]
            for weights in _batches_of_one_shape(matrices):
                self._step_matrices(weights, group["lr"])
        super().step()

    def _step_matrices(self, weights: Sequence[Tensor], rate: float) -> None:
        updates = torch.stack([self._take_gradient(weight).flatten(1) for weight in weights])
        dtype = torch.bfloat16 if hardware.dtype() == torch.bfloat16 else torch.float32
        updates = zeropower_via_newtonschulz(updates, 5, _COEFFICIENTS["quintic"], dtype=dtype)
        # Scaled to the size of an AdamW update, so that one rate serves both.
        scale = 0.2 * max(updates.shape[1:]) ** 0.5
        for weight, update in zip(weights, updates, strict=True):
            weight.mul_(1 - rate * self.decay)
            weight.sub_(update.reshape(weight.shape), alpha=rate * scale)

    def _take_gradient(self, weight: Any) -> Tensor:
        """With Nesterov's momentum. The weight is left without one, so that AdamW skips it."""
        state, gradient = self.state[weight], weight.grad
        weight.grad = None
        if not state:
            # AdamW expects a step count when it loads a state.
            state.update(momentum=torch.zeros_like(weight), step=torch.zeros(()))
        state["momentum"].lerp_(gradient, 1 - MOMENTUM)
        return gradient.lerp(state["momentum"], MOMENTUM)


def _batches_of_one_shape(matrices: Iterable[Tensor]) -> Iterator[Sequence[Tensor]]:
    """A LoRA is hundreds of small matrices, whose products cost less than the calls for them."""
    by_shape: dict[torch.Size, list[Tensor]] = {}
    for matrix in matrices:
        by_shape.setdefault(matrix.shape, []).append(matrix)
    for shape, alike in by_shape.items():
        yield from batched(alike, max(1, BATCH_NUMBERS // shape.numel()), strict=False)
