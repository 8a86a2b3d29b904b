"""The one denoising training loop. A method says what is trained and what each batch holds."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from methods import hardware
from methods.diffusion.base import Condition, DiffusionBase
from methods.settings import Recipe
from methods.training import optimise


def denoising_losses(base: DiffusionBase, moments: Tensor, condition: Condition) -> Tensor:
    """Each image's error at one random timestep, on the target that the base was trained for."""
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
    prediction = base.predict(schedule.add_noise(latents, noise, timesteps), timesteps, condition)
    return (prediction - target).square().mean((1, 2, 3))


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

    def loss_at(step: int, rows: slice) -> Tensor:
        return denoising_losses(base, *batch_at(step, rows)).mean()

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
