"""Muon (Jordan et al., 2024), which makes the most of a short pre-training budget.

The versions in torch and timm always orthogonalise in bf16, which crawls on CPUs that lack it.
"""

from typing import Any

import torch
from timm.optim.muon import _COEFFICIENTS, zeropower_via_newtonschulz
from torch import nn

from methods import hardware
from methods.settings import Recipe

MOMENTUM = 0.95


class Muon(torch.optim.AdamW):
    """Orthogonalised momentum for hidden matrices, and AdamW for everything else."""

    def __init__(self, model: nn.Module, recipe: Recipe) -> None:
        self.matrices = [
            layer.weight
            for layer in model.modules()
            if isinstance(layer, nn.Linear | nn.Conv2d) and min(layer.weight.shape[:2]) >= 16
        ]
        super().__init__(
            model.parameters(), recipe.learning_rate, (0.9, 0.99), weight_decay=0, fused=True
        )
        self.decay = recipe.weight_decay

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        rate = self.param_groups[0]["lr"]
        coefficients = _COEFFICIENTS["quintic"]
        for weight in self.matrices:
            if weight.grad is None:
                continue
            state = self.state[weight]
            momentum = state.setdefault("momentum", torch.zeros_like(weight))
            state.setdefault("step", torch.zeros(()))  # AdamW expects one when it loads a state
            momentum.lerp_(weight.grad, 1 - MOMENTUM)
            update = weight.grad.lerp(momentum, MOMENTUM).flatten(1)
            update = zeropower_via_newtonschulz(update, 5, coefficients, dtype=hardware.dtype())
            # Scaled to the size of an AdamW update, so that one rate serves both.
            scale = 0.2 * max(update.shape) ** 0.5
            weight.mul_(1 - rate * self.decay).sub_(
                update.reshape(weight.shape), alpha=rate * scale
            )
            weight.grad = None  # so that AdamW passes it by
        super().step()
