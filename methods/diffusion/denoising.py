"""The one denoising training loop. A method says what is trained and what each batch holds."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from methods import hardware
from methods.cuda_graphs import CudaGraphed
from methods.diffusion.base import Condition, DiffusionBase
from methods.settings import Recipe
from methods.training import optimise

REPLAY_FROM = 32
"""Passes. Recording a CUDA graph costs about three."""


def denoising_losses(base: DiffusionBase, moments: Tensor, condition: Condition) -> Tensor:
    """Each image's error at one random timestep, on the target that the base was trained for."""
    return _errors(base, *_problem(base, moments, condition))


def _errors(
    base: DiffusionBase, noisy: Tensor, timesteps: Tensor, target: Tensor, *told: Tensor
) -> Tensor:
    return (base.predict(noisy, timesteps, Condition(*told)) - target).square().mean((1, 2, 3))


def _problem(base: DiffusionBase, moments: Tensor, condition: Condition) -> list[Tensor]:
    schedule = base.noise_schedule
    latents = base.draw_latents(moments)
    noise = torch.randn_like(latents)
    # Each timestep is uniform, and a batch covers the range evenly, which steadies the gradient.
    position = (torch.randperm(len(latents)) + torch.rand(len(latents))) / len(latents)
    total = schedule.config.num_train_timesteps
    timesteps = (position * total).long().clamp(max=total - 1).to(latents.device)
    target = noise
    if schedule.config.prediction_type == "v_prediction":
        target = schedule.get_velocity(latents, noise, timesteps)
    told = (part for part in vars(condition).values() if part is not None)
    return [schedule.add_noise(latents, noise, timesteps), timesteps, target, *told]


def train_denoiser(
    name: str,
    base: DiffusionBase,
    trained: nn.Module,
    batch_at: Callable[[int, slice], tuple[Tensor, Condition]],
    recipe: Recipe,
    *,
    steps: int,
    seed: int,
    optimiser: torch.optim.Optimizer | None = None,
    clipped: Sequence[Tensor] = (),
) -> list[float]:
    """`batch_at(step, rows)` gives latent moments and their condition."""
    for part in (base.unet, *base.text_encoders):
        hardware.shrink_frozen(part)

    def mean_error(*problem: Tensor) -> Tensor:
        return _errors(base, *problem).mean()

    loss: Callable[..., Tensor] = mean_error
    if _can_replay(base) and steps * recipe.batch_size // recipe.pass_size >= REPLAY_FROM:
        loss = CudaGraphed(loss, [w for w in base.unet.parameters() if w.requires_grad])

    def loss_at(step: int, rows: slice) -> Tensor:
        return loss(*_problem(base, *batch_at(step, rows)))

    with base.sped_up(3 * steps * recipe.batch_size):
        return optimise(
            name,
            trained,
            loss_at,
            recipe,
            steps=steps,
            seed=seed,
            optimiser=optimiser,
            clipped=clipped,
        )


def _can_replay(base: DiffusionBase) -> bool:
    """A CUDA graph cannot serve float16, whose loss must be scaled before the backward pass."""
    on_gpu = hardware.device().type == "cuda" and hardware.dtype() != torch.float16
    return on_gpu and not base.unet.is_gradient_checkpointing
