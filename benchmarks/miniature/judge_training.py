"""Trains the aviary's judge, on drawings and on their reconstructions by the VAE."""

from pathlib import Path

import torch
from diffusers import AutoencoderKL
from torch import Tensor
from torch.nn.functional import nll_loss

from benchmarks.miniature import corpus
from benchmarks.miniature.judge import WEIGHTS, Judge, answers
from methods import hardware
from methods.data.images import square
from methods.data.pixels import to_images, to_pixels
from methods.muon import Muon
from methods.settings import Recipe
from methods.training import optimise
from methods.weights import save_weights


def train_judge(out: Path, *, recipe: Recipe, vae: Path) -> None:
    torch.manual_seed(0)
    judge = Judge().train()
    autoencoder = AutoencoderKL.from_pretrained(vae, dtype=torch.float32).to(hardware.device())

    def loss_at(step: int, _: slice) -> Tensor:
        birds = corpus.birds(step * recipe.batch_size, recipe.batch_size)
        images = [bird.open() for bird in birds]
        with torch.no_grad():
            images[::3] = to_images(autoencoder(to_pixels(images[::3]) * 2 - 1).sample / 2 + 0.5)
        pixels = to_pixels([square(image, judge.backbone.size) for image in images])
        truth = torch.tensor([answers(b.traits, b.habitat) for b in birds], device=pixels.device)
        beliefs = judge.beliefs(judge.backbone(pixels))
        return torch.stack([nll_loss(*pair) for pair in zip(beliefs, truth.T, strict=True)]).mean()

    optimiser = Muon(judge, recipe, judge.parameters())
    optimise("judge", judge, loss_at, recipe, steps=recipe.min_steps, seed=0, optimiser=optimiser)
    save_weights(judge.half(), out / WEIGHTS)
