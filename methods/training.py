"""The one optimisation loop: schedule, precision, progress and checkpoints."""

import math
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from methods import hardware
from methods.seeds import stable_seed
from methods.settings import Recipe
from methods.workspace import current

CHECKPOINT_SECONDS = 60.0


def rate_at(recipe: Recipe, step: int, steps: int) -> float:
    """The share of the full learning rate used at `step`."""
    warmup = int(recipe.warmup * steps)
    if step < warmup:
        return (step + 1) / warmup
    if recipe.schedule == "constant":
        return 1.0
    return (1 + math.cos(math.pi * (step - warmup) / (steps - warmup))) / 2


def make_optimiser(recipe: Recipe, parameters: Iterable[Any]) -> torch.optim.Optimizer:
    """`parameters` are tensors or groups, as torch's optimisers take them."""
    rate, decay = recipe.learning_rate, recipe.weight_decay
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(parameters, rate, momentum=0.9, weight_decay=decay)
    return torch.optim.AdamW(parameters, rate, weight_decay=decay, fused=True)


def optimise(
    name: str,
    model: nn.Module,
    loss_at: Callable[[int], Tensor],
    recipe: Recipe,
    *,
    steps: int,
    seed: int,
    optimiser: torch.optim.Optimizer | None = None,
) -> list[float]:
    """Train the parameters of `model` that require gradients, and return each step's loss.

    Torch's generator is seeded anew for each step, so a checkpoint needs no random state.
    """
    trained = [p for p in model.parameters() if p.requires_grad]
    optimiser = optimiser or make_optimiser(recipe, trained)
    full_rates = [group["lr"] for group in optimiser.param_groups]
    workspace = current()
    checkpoint = _Checkpoint(workspace.checkpoints, name, [*trained, *model.buffers()], optimiser)
    losses = checkpoint.restore()
    for step in range(len(losses), steps):
        workspace.report(name, step, steps)
        torch.manual_seed(stable_seed(seed, name, step))
        for group, rate in zip(optimiser.param_groups, full_rates, strict=True):
            group["lr"] = rate * rate_at(recipe, step, steps)
        with hardware.autocast(), hardware.attention_for_training():
            loss = loss_at(step)
        loss.backward()
        losses.append(loss.item())
        if not math.isfinite(losses[-1]):
            raise FloatingPointError(
                f"The {name} loss is {losses[-1]} at step {step}. Lower its learning rate."
            )
        if recipe.clip_norm:
            nn.utils.clip_grad_norm_(trained, recipe.clip_norm)
        optimiser.step()
        optimiser.zero_grad()
        if step == steps - 1 or checkpoint.is_due():
            checkpoint.save(losses)
    workspace.report(name, steps, steps)
    return losses


class _Checkpoint:
    def __init__(
        self, folder: Path | None, name: str, state: list[Tensor], optimiser: torch.optim.Optimizer
    ) -> None:
        self.path = folder / f"{name}.pt" if folder else None
        self.state = state
        self.optimiser = optimiser
        self.due = time.monotonic() + CHECKPOINT_SECONDS

    def is_due(self) -> bool:
        return time.monotonic() >= self.due

    def save(self, losses: list[float]) -> None:
        if self.path is None:
            return
        started = time.monotonic()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.path.with_suffix(".draft")
        optimiser = self.optimiser.state_dict()
        torch.save({"state": self.state, "optimiser": optimiser, "losses": losses}, draft)
        draft.replace(self.path)
        # Large models save less often, so that saving stays under a twentieth of the time.
        now = time.monotonic()
        self.due = now + max(CHECKPOINT_SECONDS, 20 * (now - started))

    @torch.no_grad()
    def restore(self) -> list[float]:
        if self.path is None or not self.path.exists():
            return []
        saved = torch.load(self.path, map_location="cpu", weights_only=True)
        for tensor, value in zip(self.state, saved["state"], strict=True):
            tensor.copy_(value)
        self.optimiser.load_state_dict(saved["optimiser"])
        return list(saved["losses"])
