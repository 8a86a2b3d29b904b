"""Procedural textures with the statistics of photographs, so that the VAE is not only for birds."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from benchmarks.aviary.drawing import CANVAS, SIZE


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
