"""Stock diffusers, as the reference for our sampler."""

import numpy as np
import torch
from diffusers import StableDiffusionXLPipeline

from benchmarks.engine.models import SHIPPED

PROMPTS = [
    "a photo of a red bird in the snow",
    "a blue crested bird with yellow wings on the lake",
    "a photo of a bird in the desert",
]


SEEDS = [11, 2**62 + 5, 7]


def stock(kind=StableDiffusionXLPipeline):
    return kind.from_pretrained(SHIPPED / "miniature-sdxl", dtype=torch.float32)


def stock_images(pipeline, prompts, each=None, **options):
    """One call for each image, as the official scripts do."""
    return [
        pipeline(prompt, generator=torch.Generator().manual_seed(seed), **options, **own).images[0]
        for prompt, seed, own in zip(prompts, SEEDS, each or [{}] * 3, strict=True)
    ]


def gap(ours, theirs):
    return np.abs(np.stack(ours).astype(int) - np.stack(theirs)).max()
