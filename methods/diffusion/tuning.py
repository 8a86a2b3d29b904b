"""Tunes a whole base on the training images, for a base that has never seen their like."""

import torch
from torch import Tensor, nn

from methods.data.images import ImageSet
from methods.data.mixture import epoch_batch
from methods.diffusion.base import Condition, DiffusionBase
from methods.diffusion.denoising import train_denoiser
from methods.diffusion.views import latent_views, random_views
from methods.seeds import random_for
from methods.settings import Recipe
from methods.text.captions import training_captions

TEXT_DROPOUT = 0.1
META_CLASS_RATE = 0.5


def tune_base(base: DiffusionBase, train: ImageSet, recipe: Recipe, seed: int) -> None:
    trained = nn.ModuleList([base.unet, *base.text_encoders]).requires_grad_(True)
    latents = latent_views(base)

    def batch_at(step: int, rows: slice) -> tuple[Tensor, Condition]:
        rng = random_for(seed, "base", step, rows.start)
        indices = epoch_batch(len(train), recipe.batch_size, seed, step)[rows]
        moments, sizes = latents(random_views(train, indices, 2, rng))
        text, pooled = base.encode_text(training_captions(train, indices, META_CLASS_RATE, rng))
        dropped = torch.rand(len(indices)) < TEXT_DROPOUT
        return moments, base.without_text(Condition(text, pooled, sizes), dropped)

    steps = recipe.steps_for(len(train))
    train_denoiser("base", base, trained, batch_at, recipe, steps=steps, seed=seed)
