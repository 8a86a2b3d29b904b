"""The one sampler: batched text-to-image and image-to-image with classifier-free guidance."""

import inspect
from collections.abc import Sequence
from dataclasses import replace

import torch
from diffusers import DPMSolverMultistepScheduler
from diffusers.utils.torch_utils import randn_tensor
from PIL import Image
from torch import Tensor

from methods import hardware
from methods.diffusion.base import Condition, DiffusionBase, uncropped
from methods.settings import Sampling
from methods.workspace import current


class Sampler:
    """Takes over a base for sampling: LoRA is merged and the U-Net cast, so train it first."""

    def __init__(self, base: DiffusionBase, settings: Sampling) -> None:
        self.base, self.settings = base, settings
        if getattr(base.unet, "peft_config", None):
            base.unet.fuse_lora()
            base.unet.unload_lora()
        torch.nn.Module.to(base.unet, hardware.dtype())
        for encoder in base.text_encoders:
            hardware.shrink_frozen(encoder)
        if settings.solver == "dpm++":
            schedule = base.pipeline.scheduler.config
            base.pipeline.scheduler = DPMSolverMultistepScheduler.from_config(schedule)

    def __call__(
        self,
        prompts: Sequence[str],
        seeds: Sequence[int],
        *,
        image_tokens: Tensor | None = None,
        null_tokens: Tensor | None = None,
        sources: Tensor | None = None,
        strengths: Sequence[float] | None = None,
    ) -> list[Image.Image]:
        """One image for each prompt.

        With `sources` (latent moments), each starts from its source, noised to its strength.
        `null_tokens`, [1, tokens, width], stand for `image_tokens` on the unguided side.
        """
        # Images of one strength run the same steps, so they are batched together.
        groups: dict[float, list[int]] = {}
        for index, strength in enumerate(strengths or [1.0] * len(prompts)):
            groups.setdefault(strength, []).append(index)
        images: dict[int, Image.Image] = {}
        for strength, group in groups.items():
            for start in range(0, len(group), self.settings.batch_size):
                current().report("rendering", len(images), len(prompts))
                batch = group[start : start + self.settings.batch_size]
                made = self._batch(
                    [prompts[i] for i in batch],
                    [seeds[i] for i in batch],
                    None if image_tokens is None else image_tokens[batch],
                    None if null_tokens is None else null_tokens.expand(len(batch), -1, -1),
                    None if sources is None else sources[batch],
                    strength,
                )
                images.update(zip(batch, made, strict=True))
        return [images[index] for index in range(len(prompts))]

    @torch.no_grad()
    def _batch(
        self,
        prompts: list[str],
        seeds: list[int],
        image_tokens: Tensor | None,
        null_tokens: Tensor | None,
        sources: Tensor | None,
        strength: float,
    ) -> list[Image.Image]:
        base, settings = self.base, self.settings
        text, pooled = base.remembered_text(prompts)
        condition = Condition(text, pooled, uncropped(len(prompts), base.size), image_tokens)
        guided = settings.guidance > 1
        if guided:
            null = base.without_text(condition, torch.ones(len(prompts), dtype=torch.bool))
            condition = replace(null, image=null_tokens).followed_by(condition)

        scheduler = base.pipeline.scheduler
        scheduler.set_timesteps(settings.steps, device=hardware.device())
        # A CPU generator for each image: its noise ignores the batch and the device.
        generators = [torch.Generator().manual_seed(seed) for seed in seeds]
        latents, timesteps = self._start(generators, sources, strength)
        stochastic = "generator" in inspect.signature(scheduler.step).parameters
        options = {"generator": generators} if stochastic else {}
        for timestep in timesteps:
            noisy = scheduler.scale_model_input(latents, timestep)
            prediction = base.predict(torch.cat([noisy] * (1 + guided)), timestep, condition)
            if guided:
                plain, prompted = prediction.chunk(2)
                prediction = plain + settings.guidance * (prompted - plain)
            latents = scheduler.step(prediction, timestep, latents, **options).prev_sample
        return base.decode(latents)

    def _start(
        self, generators: list[torch.Generator], sources: Tensor | None, strength: float
    ) -> tuple[Tensor, Tensor]:
        """The first latents, and the timesteps still to run."""
        base, scheduler, steps = self.base, self.base.pipeline.scheduler, self.settings.steps
        side = base.size // base.pipeline.vae_scale_factor
        shape = (len(generators), base.unet.config.in_channels, side, side)
        if sources is None:
            noise = randn_tensor(shape, generators, hardware.device())
            return noise * scheduler.init_noise_sigma, scheduler.timesteps
        if self.settings.steps_at(strength) < 1:
            raise ValueError(f"Strength {strength} of {steps} steps leaves no step to run.")
        first = (steps - self.settings.steps_at(strength)) * scheduler.order
        if hasattr(scheduler, "set_begin_index"):
            scheduler.set_begin_index(first)
        clean = base.draw_latents(sources, generators)
        noise = randn_tensor(shape, generators, hardware.device())
        timesteps = scheduler.timesteps[first:]
        return scheduler.add_noise(clean, noise, timesteps[:1].repeat(len(clean))), timesteps
