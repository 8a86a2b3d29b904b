"""The one optimisation loop: schedule, precision, accumulation, progress and checkpoints."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from methods import hardware, replicas
from methods.checkpoints import Checkpoint
from methods.memory import OomBackoff
from methods.seeds import stable_seed
from methods.settings import Recipe
from methods.workspace import current

READ_EVERY = 16
"""Steps between two readings of the loss, each of which waits for the GPU."""


def lr_factor(recipe: Recipe, step: int, steps: int) -> float:
    """The share of the full learning rate used at `step`."""
    warmup = int(recipe.warmup * steps)
    if step < warmup:
        return (step + 1) / warmup
    if recipe.schedule == "constant":
        return 1.0
    return (1 + math.cos(math.pi * (step - warmup) / (steps - warmup))) / 2


def make_optimiser(
    recipe: Recipe, model: nn.Module, parameters: Iterable[Any]
) -> torch.optim.Optimizer:
    """`parameters` are tensors of `model` or groups of them, as torch's optimisers take them."""
    if recipe.optimiser == "muon":
        from methods.muon import Muon  # It imports timm.

        return Muon(model, recipe, parameters)
    lr, decay = recipe.learning_rate, recipe.weight_decay
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(parameters, lr, momentum=0.9, weight_decay=decay)
    return torch.optim.AdamW(parameters, lr, weight_decay=decay, fused=True)


def optimise(
    name: str,
    model: nn.Module,
    loss_at: Callable[[int, slice], Tensor],
    recipe: Recipe,
    *,
    steps: int,
    seed: int,
    optimiser: torch.optim.Optimizer | None = None,
    clipped: Sequence[Tensor] = (),
) -> list[float]:
    """Train the parameters of `model` that require gradients, and return each step's loss.

    `loss_at(step, rows)` is the mean loss over those rows of the step's batch. Torch's generator
    is seeded anew for each call, so neither a checkpoint nor a replica needs any random state.
    The recipe's clipping is of all gradients, or of those of `clipped`.
    """
    trained = [p for p in model.parameters() if p.requires_grad]
    for weight in trained:  # A generator's layers are loaded in 16 bits, in which steps vanish.
        weight.data = weight.data.float()
    optimiser = optimiser or make_optimiser(recipe, model, trained)
    peak_lrs = [group["lr"] for group in optimiser.param_groups]
    scaler = torch.GradScaler(hardware.device().type, enabled=hardware.dtype() == torch.float16)
    workspace, statistics = current(), _running_statistics(model)
    path = workspace.checkpoints / f"{name}.pt" if workspace.checkpoints else None
    checkpoint = Checkpoint(path, [*trained, *statistics], [optimiser, scaler])
    losses = checkpoint.restore()
    passes = OomBackoff(f"training the {name}", recipe.pass_size, least=2 if statistics else 1)

    def gradients(step: int, size: int) -> Tensor:
        optimiser.zero_grad()
        total, after = torch.zeros((), device=hardware.device()), None
        for rows, weight in _passes_of_replica(recipe, size):
            hardware.seed(stable_seed(seed, name, step, rows.start))
            with hardware.autocast():
                loss = loss_at(step, rows) * weight
            scaler.scale(loss).backward()
            total += loss.detach()
            # Only a step's first pass counts in the statistics, whoever runs the others.
            if after is None and size < recipe.batch_size:
                after = [tensor.clone() for tensor in statistics]
        for tensor, value in zip(statistics, after or (), strict=False):
            tensor.copy_(value)
        return total

    unread: list[Tensor] = []
    with hardware.kernels_for_training():
        for step in range(len(losses), steps):
            workspace.report(name, step, steps)
            for group, peak_lr in zip(optimiser.param_groups, peak_lrs, strict=True):
                group["lr"] = peak_lr * lr_factor(recipe, step, steps)
            attempt = partial(passes.attempt, partial(gradients, step))
            unread.append(hardware.repeatably(passes.what, attempt))
            replicas.add_up(unread[-1], trained)
            if recipe.clip_norm:
                scaler.unscale_(optimiser)
                nn.utils.clip_grad_norm_(clipped or trained, recipe.clip_norm)
            scaler.step(optimiser)
            scaler.update()
            saving = step == steps - 1 or (replicas.rank() == 0 and checkpoint.is_due())
            if saving or len(unread) == READ_EVERY:
                _read(unread, losses, name)
            if saving and replicas.rank() == 0:
                checkpoint.save(losses)
    optimiser.zero_grad()
    replicas.copy_from_first(statistics)
    workspace.report(name, steps, steps)
    return losses


def _read(unread: list[Tensor], losses: list[float], name: str) -> None:
    for loss in torch.stack(unread).tolist():
        if not math.isfinite(loss):
            raise FloatingPointError(
                f"The {name} loss is {loss} at step {len(losses)}. Lower its learning rate, or "
                "set precision=float32."
            )
        losses.append(loss)
    unread.clear()


def rows_of_replica(recipe: Recipe) -> list[int]:
    """The rows of each batch that `optimise` asks this replica for."""
    passes = _passes_of_replica(recipe, recipe.pass_size)
    return [row for rows, _ in passes for row in range(rows.start, rows.stop)]


def _passes_of_replica(recipe: Recipe, size: int) -> list[tuple[slice, float]]:
    """The rows of each micro-batch that this replica runs, and its weight in the loss.

    The recipe's own micro-batches are shared out, so replicas need not agree on a lower `size`.
    """
    firsts = range(0, recipe.batch_size, recipe.pass_size)[replicas.rank() :: replicas.count()]
    starts = (start for first in firsts for start in range(first, first + recipe.pass_size, size))
    passes = [(slice(start, start + size), size / recipe.batch_size) for start in starts]
    # A replica with no share still needs gradients, of zero, to join in their sum.
    return passes or [(slice(0, size), 0.0)]


def _running_statistics(model: nn.Module) -> list[Tensor]:
    norms = (layer for layer in model.modules() if getattr(layer, "track_running_stats", False))
    return [buffer for layer in norms for buffer in layer.buffers(recurse=False)]
