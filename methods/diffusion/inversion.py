"""DDIM inversion: from an image back to the noise that would draw it."""

from collections.abc import Sequence

import torch
from diffusers import DDIMInverseScheduler
from torch import Tensor

from methods import hardware
from methods.diffusion.base import Condition, DiffusionBase, uncropped


@torch.no_grad()
def invert(base: DiffusionBase, moments: Tensor, prompts: Sequence[str], steps: int) -> Tensor:
    """Unguided, since guidance would leave the path that sampling takes."""
    scheduler = DDIMInverseScheduler.from_config(base.pipeline.scheduler.config)
    scheduler.set_timesteps(steps, device=hardware.device())
    text, pooled = base.remembered_text(prompts)
    condition = Condition(text, pooled, uncropped(len(prompts), base.size))
    latents = moments.chunk(2, dim=1)[0] * base.vae.config.scaling_factor
    for timestep in scheduler.timesteps:
        prediction = base.predict(latents, timestep, condition)
        latents = scheduler.step(prediction, timestep, latents).prev_sample
    return latents
