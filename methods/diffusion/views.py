"""Numbered views of the training images, whose encodings are computed once and reused."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from PIL import Image, ImageEnhance, ImageOps
from torch import Tensor

from methods.data.encoding_cache import EncodingCache
from methods.data.images import ImageSet, Picture, load_square, original_size
from methods.data.pixels import to_pixels
from methods.diffusion.base import DiffusionBase
from methods.seeds import random_for

View = tuple[Picture, int]
"""A picture and a view's number: 0 is plain, odd ones are flipped, 2 on are jittered."""

JITTER = 0.2


def view_image(view: View, size: int) -> Image.Image:
    picture, number = view
    image = load_square(picture, size)
    if number % 2:
        image = ImageOps.mirror(image)
    if number >= 2:
        rng = random_for("jitter", picture.identity, number)
        factors = rng.uniform(1 - JITTER, 1 + JITTER, 3)
        # Hue stays, since colour often defines a class.
        enhancers = (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color)
        for enhancer, factor in zip(enhancers, factors, strict=True):
            image = enhancer(image).enhance(factor)
    return image


def plain_views(train: ImageSet, indices: Iterable[int]) -> list[View]:
    return [(train.pictures[index], 0) for index in indices]


def random_views(
    train: ImageSet, indices: Iterable[int], count: int, rng: np.random.Generator
) -> list[View]:
    return [(train.pictures[index], int(rng.integers(count))) for index in indices]


def size_condition(width: int, height: int, size: int) -> list[int]:
    """SDXL's six numbers for a centre crop. The crop's corner is measured after resizing."""
    short = min(width, height)
    top, left = (round((side - short) / 2 * size / short) for side in (height, width))
    return [height, width, top, left, size, size]


def latent_views(base: DiffusionBase) -> EncodingCache[View]:
    """Returns a cached function from views to their latent moments and size conditioning."""

    def encode(views: Sequence[View]) -> tuple[Tensor, Tensor]:
        pixels = to_pixels([view_image(view, base.size) for view in views])
        sizes = [
            size_condition(*original_size(picture, base.size), base.size) for picture, _ in views
        ]
        return base.encode_pixels(pixels), torch.tensor(sizes).float()

    return EncodingCache(encode, base.vae_batch)
