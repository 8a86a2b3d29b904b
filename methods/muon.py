"""Muon (Jordan et al., 2024), which makes the most of a short training budget.

The versions in torch and timm always orthogonalise in bf16, which crawls on CPUs that lack it.
"""

from collections.abc import Iterable
from typing import Any

import torch
from timm.optim.muon import _COEFFICIENTS, zeropower_via_newtonschulz
from torch import Tensor, nn

from methods import hardware
from methods.settings import Recipe

MOMENTUM = 0.95
NARROWEST = 16
"""A narrower matrix, such as that of a LoRA of low rank, is left to AdamW."""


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
            for weight in group["params"]:
                if weight in self.matrices and weight.grad is not None:
                    self._step_matrix(weight, weight.grad, group["lr"])
                    weight.grad = None  # AdamW then skips it.
        super().step()

    def _step_matrix(self, weight: Tensor, gradient: Tensor, rate: float) -> None:
        state = self.state[weight]
        if not state:
            # AdamW expects a step count when it loads a state.
            state.update(momentum=torch.zeros_like(weight), step=torch.zeros(()))
        state["momentum"].lerp_(gradient, 1 - MOMENTUM)
        update = gradient.lerp(state["momentum"], MOMENTUM).flatten(1)
        dtype = torch.bfloat16 if hardware.dtype() == torch.bfloat16 else torch.float32
        update = zeropower_via_newtonschulz(update, 5, _COEFFICIENTS["quintic"], dtype=dtype)
        # Scaled to the size of an AdamW update, so that one rate serves both.
        scale = 0.2 * max(update.shape) ** 0.5
        weight.mul_(1 - rate * self.decay).sub_(update.reshape(weight.shape), alpha=rate * scale)
