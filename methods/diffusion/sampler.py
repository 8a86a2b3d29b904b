"""The one sampler: batched text-to-image and image-to-image with classifier-free guidance."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

import torch
from diffusers.utils.torch_utils import randn_tensor
from PIL import Image
from torch import Tensor

from methods import hardware
from methods.diffusion.attention import prime
from methods.diffusion.base import Condition, DiffusionBase, load_tiny_vae, uncropped
from methods.diffusion.solvers import scheduler_for
from methods.memory import OomBackoff
from methods.settings import Sampling
from methods.workspace import current


class Sampler:
    """Takes over a base for sampling, so train it first."""

    def __init__(self, base: DiffusionBase, settings: Sampling) -> None:
        self.base, self.settings = base, settings
        self.batches = OomBackoff("rendering", settings.batch_size)
        base.freeze(settings.lora)
        base.tiny_vae = load_tiny_vae(settings.decoder) if settings.decoder else None
        base.pipeline.scheduler = scheduler_for(settings.solver, base.pipeline.scheduler)

    @torch.no_grad()
    def __call__(
        self,
        prompts: Sequence[str],
        seeds: Sequence[int],
        *,
        image_tokens: Tensor | None = None,
        null_tokens: Tensor | None = None,
        sources: Tensor | None = None,
        strengths: Sequence[float] | None = None,
        starts: Tensor | None = None,
        opening: tuple[Sequence[str], float] | None = None,
        refine: Callable[[Tensor, list[int]], Tensor] | None = None,
    ) -> list[Image.Image]:
        """One image for each prompt.

        With `sources` (latent moments), each starts from its source, noised to its strength.
        `null_tokens`, [1, tokens, width], stand for `image_tokens` on the unguided side.
        `starts` stand for the noise. `opening` is other prompts, and the share of steps they get.
        `refine` changes a batch's last latents, and is told which prompts they are of.
        """
        # Images of one strength run the same steps, so they are batched together.
        groups: dict[float, list[int]] = {}
        for index, strength in enumerate(strengths or [1.0] * len(prompts)):
            groups.setdefault(strength, []).append(index)

        def draw(group: list[int], strength: float, size: int) -> dict[int, Image.Image]:
            batch = group[:size]
            image = None if image_tokens is None else image_tokens[batch]
            null = None if null_tokens is None else null_tokens.expand(len(batch), -1, -1)
            # A CPU generator for each image: its noise ignores the batch and the device.
            generators = [torch.Generator().manual_seed(seeds[i]) for i in batch]
            moments = None if sources is None else sources[batch]
            latents, timesteps = self._start(generators, moments, strength)

            @cache
            def condition(is_opening: bool, is_guided: bool) -> Condition:
                texts = opening[0] if opening and is_opening else prompts
                return self._condition([texts[i] for i in batch], image, null, is_guided)

            opening_steps = int(opening[1] * len(timesteps)) if opening else 0
            guided = self._guided(len(timesteps), strength)
            conditions = [condition(step < opening_steps, on) for step, on in enumerate(guided)]
            latents = latents if starts is None else starts[batch]
            latents = self._denoise(latents, timesteps, conditions, generators)
            made = self.base.decode(refine(latents, batch) if refine else latents)
            return dict(zip(batch, made, strict=True))

        images: dict[int, Image.Image] = {}
        passes = round(self.settings.passes * sum(strengths or [len(prompts)]))
        with self.base.sped_up(passes) as is_compiled:
            for strength, group in groups.items():
                while group:
                    current().report("rendering", len(images), len(prompts))
                    # Compiled code is for one shape, so repeats fill the last batch.
                    filled = group + group[-1:] * self.batches.size if is_compiled else group
                    images |= (made := self.batches.attempt(partial(draw, filled, strength)))
                    group = group[len(made) :]
        current().report("rendering", len(images), len(prompts))
        return [images[index] for index in range(len(prompts))]

    def _guided(self, calls: int, strength: float) -> list[bool]:
        """Whether each call of the U-Net is guided. Some solvers make several in one step."""
        steps = self.settings.steps_at(strength)
        first = self.settings.steps - steps
        return [
            first + call * steps // calls in self.settings.guided_steps for call in range(calls)
        ]

    def _condition(
        self,
        prompts: list[str],
        image_tokens: Tensor | None,
        null_tokens: Tensor | None,
        is_guided: bool,
    ) -> Condition:
        """The batch's condition. Under guidance, the unconditional half comes first."""
        base = self.base
        text, pooled = base.remembered_text(prompts)
        condition = Condition(text, pooled, uncropped(len(prompts), base.size), image_tokens)
        if not is_guided:
            return condition
        null = base.without_text(condition, torch.ones(len(prompts), dtype=torch.bool))
        return replace(null, image=null_tokens).followed_by(condition)

    def _denoise(
        self,
        latents: Tensor,
        timesteps: Tensor,
        conditions: Sequence[Condition],
        generators: list[torch.Generator],
    ) -> Tensor:
        base, settings, scheduler = self.base, self.settings, self.base.pipeline.scheduler
        stochastic = "generator" in inspect.signature(scheduler.step).parameters
        options = {"generator": generators} if stochastic else {}
        primed = None
        try:
            for timestep, condition in zip(timesteps, conditions, strict=True):
                if condition is not primed:
                    prime(base.unet, (primed := condition).to(hardware.dtype()).context)
                guided = len(condition.text) > len(latents)
                noisy = scheduler.scale_model_input(latents, timestep)
                prediction = base.predict(torch.cat([noisy] * (1 + guided)), timestep, condition)
                if guided:
                    plain, prompted = prediction.chunk(2)
                    prediction = plain + settings.guidance * (prompted - plain)
                latents = scheduler.step(prediction, timestep, latents, **options).prev_sample
        finally:
            prime(base.unet, None)
        return latents

    def _start(
        self, generators: list[torch.Generator], sources: Tensor | None, strength: float
    ) -> tuple[Tensor, Tensor]:
        """The first latents, and the timesteps still to run."""
        base, scheduler, steps = self.base, self.base.pipeline.scheduler, self.settings.steps
        scheduler.set_timesteps(steps, device=hardware.device())
        side = base.size // base.pipeline.vae_scale_factor
        shape = (len(generators), base.unet.config.in_channels, side, side)
        if self.settings.steps_at(strength) < 1:
            raise ValueError(f"Strength {strength} of {steps} steps leaves no step to run.")
        first = (steps - self.settings.steps_at(strength)) * scheduler.order
        # Otherwise it looks the step up by its timestep, and Karras sigmas may repeat one.
        if hasattr(scheduler, "set_begin_index"):
            scheduler.set_begin_index(first)
        if sources is None:
            noise = randn_tensor(shape, generators, hardware.device())
            return noise * scheduler.init_noise_sigma, scheduler.timesteps
        clean = base.draw_latents(sources, generators)
        noise = randn_tensor(shape, generators, hardware.device())
        timesteps = scheduler.timesteps[first:]
        return scheduler.add_noise(clean, noise, timesteps[:1].repeat(len(clean))), timesteps
