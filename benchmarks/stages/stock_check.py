"""Draws the same images with our sampler and with stock diffusers, on the very same weights."""

from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from methods import hardware
from methods.diffusion.base import DiffusionBase, load_pipeline, load_tiny_vae
from methods.diffusion.sampler import Sampler
from methods.diffusion.solvers import scheduler_for
from methods.memory import release_gpu
from methods.settings import GeneratorSettings, Sampling
from methods.workspace import locate

PROMPTS = ("a photo of a red bird in the snow", "a photo of a blue bird on the lake")
SEEDS = (0, 1)
COMPARED_STEPS = 4
"""Few, since each step amplifies the rounding in which the two differ."""
MOST_SHARE = 0.25
"""Our images may differ from stock's by this share of what two different images differ by."""


class Drawings(NamedTuple):
    ours: list[Image.Image]
    stock: list[Image.Image]
    """Both in the few steps that are compared."""

    @property
    def difference(self) -> float:
        """The mean, in grey levels."""
        return _difference(self.ours, self.stock)

    @property
    def limit(self) -> float:
        share = MOST_SHARE * _difference(self.stock[:1], self.stock[1:])
        return min(share, 1.0) if hardware.dtype() == torch.float32 else share


def _difference(some: list[Image.Image], others: list[Image.Image]) -> float:
    return float(np.abs(np.array(some, float) - np.array(others, float)).mean())


def draw(generator: GeneratorSettings, sampling: Sampling) -> list[Image.Image]:
    """The untuned generator's images, from our sampler."""
    images = Sampler(DiffusionBase.load(generator), sampling)(PROMPTS, SEEDS)
    release_gpu()
    return images


def draw_both(generator: GeneratorSettings, sampling: Sampling) -> Drawings:
    stock, steps = _draw_stock(generator, sampling)
    release_gpu()
    every_step_guided = sampling.changed(steps=steps, guidance_interval=(0.0, 1.0))
    return Drawings(draw(generator, every_step_guided), stock)


def _draw_stock(generator: GeneratorSettings, sampling: Sampling) -> tuple[list[Image.Image], int]:
    pipeline = load_pipeline(generator, hardware.dtype()).to(hardware.device())
    pipeline.set_progress_bar_config(disable=True)
    pipeline.scheduler = scheduler = scheduler_for(sampling.solver, pipeline.scheduler)
    if lora := sampling.lora:
        pipeline.load_lora_weights(locate(lora.model), weight_name=lora.files[0])
    if sampling.decoder:
        pipeline.vae = load_tiny_vae(sampling.decoder).to(hardware.dtype())
    # Noise that is drawn in 16 bits is other noise. So the first is given, and a scheduler that
    # would draw more takes only its last step, which draws none.
    side = generator.size // pipeline.vae_scale_factor
    shape = (pipeline.unet.config.in_channels, side, side)
    noise = [torch.randn(shape, generator=torch.Generator().manual_seed(seed)) for seed in SEEDS]
    draws_more = any(word in type(scheduler).__name__ for word in ("Ancestral", "LCM", "DDPM"))
    steps = 1 if draws_more else min(sampling.steps, COMPARED_STEPS)
    images = pipeline(
        list(PROMPTS),
        height=generator.size,
        width=generator.size,
        num_inference_steps=steps,
        guidance_scale=sampling.guidance,
        latents=torch.stack(noise).to(hardware.device(), hardware.dtype()),
    ).images
    return images, steps
