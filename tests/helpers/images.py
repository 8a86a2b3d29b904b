"""Small made-up images and pools."""

from pathlib import Path

import numpy as np
from PIL import Image

from methods.data.images import Category, ImageSet
from methods.data.mixture import Mixture
from methods.data.pools import PoolImage, Request


def blobs(seed):
    noise = np.random.default_rng(seed).integers(0, 220, (8, 8, 3), np.uint8)
    return Image.fromarray(noise).resize((96, 64), Image.Resampling.BICUBIC)


def save(image, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)


def pool_image(target, kept=True, weight=1.0):
    request = Request(source=0, target=target, prompt="", seed=0)
    return PoolImage(file=Path("x.png"), request=request, weight=weight, scores={}, kept=kept)


def lopsided(counts):
    labels = tuple(label for label, count in enumerate(counts) for _ in range(count))
    classes = tuple(Category(str(label), "thing") for label in range(len(counts)))
    return Mixture(ImageSet((None,) * len(labels), labels, ("",) * len(labels), classes))
