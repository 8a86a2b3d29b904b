"""Diff-Mix (Wang et al., 2024): class words with LoRA, then one class's images into another's."""

from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn

from baselines.diff_mix_settings import DiffMixSettings, WordsAndLora
from methods.data.images import ImageSet
from methods.data.mixture import real_batch
from methods.data.pools import Request
from methods.diffusion.base import Condition, DiffusionBase, add_lora
from methods.diffusion.denoising import train_denoiser
from methods.diffusion.editing import Editor
from methods.diffusion.tokens import add_class_words
from methods.diffusion.views import latent_views, random_views
from methods.seeds import pick, random_for, stable_seed
from methods.settings import GeneratorSettings
from methods.text.prompts import class_word, photo_of
from methods.training import make_optimiser
from methods.weights import load_weights, save_weights

TUNED = "words_and_lora.safetensors"


def subject(train: ImageSet, label: int) -> str:
    return f"{class_word(label)} {train.classes[label].meta}"


def _build(
    generator: GeneratorSettings, train: ImageSet, settings: WordsAndLora
) -> tuple[DiffusionBase, nn.ModuleList]:
    base = DiffusionBase.load(generator)
    words = add_class_words(base, len(train.classes), settings.initial_word, sparse=False)
    add_lora(base.unet, settings.lora_rank)
    return base, nn.ModuleList([words, base.unet])


def tuned_base(
    generator: GeneratorSettings, train: ImageSet, settings: WordsAndLora, folder: Path
) -> DiffusionBase:
    base, trained = _build(generator, train, settings)
    load_weights(trained, folder / TUNED)
    return base


class DiffMix(Editor[DiffMixSettings]):
    """This is Diff-Aug too, if its settings keep each source's class."""

    def fit(self, seed: int, folder: Path) -> None:
        train, settings, recipe = self.train, self.settings.tuning, self.settings.tuning.training
        torch.manual_seed(stable_seed(seed, "lora weights"))
        base, trained = _build(self.generator, train, settings)
        words, lora = ([p for p in part.parameters() if p.requires_grad] for part in trained)
        latents = latent_views(base)

        def batch_at(step: int, rows: slice) -> tuple[Tensor, Condition]:
            indices = real_batch(train, recipe.batch_size, seed, step, settings.balanced)[rows]
            rng = random_for(seed, "words and lora", step, rows.start)
            moments, sizes = latents(random_views(train, indices, 2, rng))
            prompts = [photo_of(subject(train, train.labels[i])) for i in indices]
            return moments, Condition(*base.encode_text(prompts), sizes)

        word_rate = recipe.learning_rate * settings.word_rate_multiplier
        groups = [{"params": lora}, {"params": words, "lr": word_rate}]
        train_denoiser(
            "words and LoRA",
            base,
            trained,
            batch_at,
            recipe,
            steps=recipe.steps_for(len(train)),
            seed=seed,
            optimiser=make_optimiser(recipe, trained, groups),
            clipped=lora,
        )
        save_weights(trained, folder / TUNED)

    def fitted_base(self, folder: Path) -> DiffusionBase:
        return tuned_base(self.generator, self.train, self.settings.tuning, folder)

    def rewrite(self, request: Request) -> Request:
        rng, train, source = random_for(request.seed, "source"), self.train, request.source
        sources = "own_class" if self.sources_are_unrelated else self.settings.sources
        if sources == "any_image":
            source = int(rng.integers(len(train)))
        elif sources == "any_class":
            source = pick(rng, pick(rng, train.present))
        return replace(request, source=source, prompt=photo_of(subject(train, request.target)))

    def weight(self, request: Request, strength: float) -> float:
        is_own = self.train.labels[request.source] == request.target
        return 1.0 if is_own else strength**self.settings.gamma
