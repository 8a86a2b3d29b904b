"""Pre-trains the miniature SDXL's autoencoder."""

from pathlib import Path

import numpy as np
import torch
from diffusers import AutoencoderKL
from PIL import Image, ImageDraw, ImageFilter
from torch import Tensor

from benchmarks.miniature import corpus
from benchmarks.miniature.drawing import CANVAS, SIZE
from methods import hardware
from methods.data.pixels import to_pixels
from methods.muon import Muon
from methods.seeds import random_for
from methods.settings import Recipe
from methods.training import optimise


def draw_texture(rng: np.random.Generator) -> Image.Image:
    """Overlapping shapes of power-law sizes ("dead leaves"), shaded by noise at several scales."""
    palette = rng.uniform(0, 255, (4, 3))
    palette += rng.uniform(0, 0.8, (4, 1)) * (palette.mean(1, keepdims=True) - palette)
    canvas = Image.new("RGB", (CANVAS, CANVAS), tuple(palette[0].astype(int).tolist()))
    pen = ImageDraw.Draw(canvas)
    count = rng.integers(5, 70)
    colours = palette[rng.integers(4, size=count)] * rng.uniform(0.4, 1.2, (count, 1))
    radii = -np.sort(-5 / rng.uniform(0.07, 1, count))
    for radius, colour in zip(radii, colours.clip(0, 255).astype(int).tolist(), strict=True):
        centre = rng.uniform(0, CANVAS, 2)
        if rng.random() < 0.5:
            reach = radius * rng.uniform(0.4, 1, 2)
            pen.ellipse([*(centre - reach), *(centre + reach)], tuple(colour))
        else:
            pen.polygon((centre + rng.normal(0, radius, (3, 2))).ravel().tolist(), tuple(colour))
    small = canvas.reduce(CANVAS // SIZE).filter(ImageFilter.GaussianBlur(rng.uniform(0, 0.8)))
    pixels = np.asarray(small, dtype=np.float32)
    for cells in (3, 8, 16):
        noise = Image.fromarray(rng.normal(0, 40 / cells, (cells, cells)).astype(np.float32))
        pixels += np.asarray(noise.resize((SIZE, SIZE), Image.Resampling.BICUBIC))[..., None]
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


LATENT_CHANNELS = 8
KL_WEIGHT = 1e-3


def train_vae(out: Path, *, recipe: Recipe) -> None:
    torch.manual_seed(0)
    vae = AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 3,
        up_block_types=("UpDecoderBlock2D",) * 3,
        block_out_channels=(16, 32, 48),
        latent_channels=LATENT_CHANNELS,
        norm_num_groups=4,
        mid_block_add_attention=False,
        sample_size=SIZE,
        force_upcast=False,
    ).to(hardware.device())
    textures = recipe.batch_size // 4
    count = recipe.batch_size - textures

    def loss_at(step: int, _: slice) -> Tensor:
        rng = random_for("textures", step)
        images = [corpus.flock(step * count + i)[0].open() for i in range(count)]
        pixels = to_pixels(images + [draw_texture(rng) for _ in range(textures)]) * 2 - 1
        posterior = vae.encode(pixels).latent_dist
        error = vae.decode(posterior.sample()).sample - pixels
        # The squared term keeps small, bright parts such as beaks from being averaged away.
        kl = posterior.kl().mean() / posterior.mean[0].numel()
        return error.abs().mean() + 4 * error.square().mean() + KL_WEIGHT * kl

    optimiser = Muon(vae, recipe, vae.parameters())
    optimise("VAE", vae, loss_at, recipe, steps=recipe.min_steps, seed=0, optimiser=optimiser)
    with torch.no_grad():
        pixels = to_pixels([bird.open() for bird in corpus.birds(0, 256)]) * 2 - 1
        spread = vae.encode(pixels).latent_dist.mean.std().item()
    vae.register_to_config(scaling_factor=round(1 / spread, 4))
    vae.half().save_pretrained(out)
