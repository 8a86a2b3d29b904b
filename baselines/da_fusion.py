"""DA-Fusion (Trabucco et al., 2024): a learned word for each class, then image-to-image."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from baselines.da_fusion_settings import DaFusionSettings
from methods.data.mixture import epoch_batch
from methods.data.pools import Request
from methods.diffusion.base import Condition, DiffusionBase
from methods.diffusion.denoising import train_denoiser
from methods.diffusion.editing import Editor
from methods.diffusion.tokens import add_class_words
from methods.diffusion.views import latent_views, random_views
from methods.seeds import pick, random_for
from methods.settings import Recipe
from methods.text.prompts import class_word, photo_of
from methods.weights import load_weights, save_weights

WORDS = "words.safetensors"
PREFIXES = (
    *(f"a photo of {article}" for article in ("a", "the", "my", "one")),
    *(
        f"a photo of {a} {word}"
        for word in ("clean", "cool", "nice", "small")
        for a in ("a", "the")
    ),
    *(f"a photo of {words}" for words in ("a dirty", "the weird", "the large")),
    *(
        f"a {picture} of {article}"
        for picture in ("cropped photo", "close-up photo", "good photo", "rendition")
        for article in ("a", "the")
    ),
    *("a rendering of a", "the photo of a", "a dark photo of the", "a bright photo of the"),
)


class DaFusion(Editor[DaFusionSettings]):
    def _build(self) -> tuple[DiffusionBase, nn.ModuleList]:
        base = DiffusionBase.load(self.generator)
        return base, add_class_words(base, len(self.train.classes), initial_word="the")

    def fit(self, seed: int, folder: Path) -> None:
        base, words = self._build()
        train, settings = self.train, self.settings
        latents = latent_views(base)
        classes = train.present
        together = min(settings.classes_per_step, len(classes))
        per_class = settings.images_per_class
        recipe = Recipe(
            batch_size=together * per_class,
            micro_batch=per_class if settings.one_class_a_pass else None,
            schedule="constant",
            warmup=0,
        )

        def batch_at(step: int, rows: slice) -> tuple[Tensor, Condition]:
            rng = random_for(seed, "words", step, rows.start)
            turns = np.repeat(epoch_batch(len(classes), together, seed, step), per_class)[rows]
            indices = [pick(rng, classes[turn]) for turn in turns]
            moments, sizes = latents(random_views(train, indices, 2, rng))
            prompts = [f"{pick(rng, PREFIXES)} {class_word(train.labels[i])}" for i in indices]
            return moments, Condition(*base.encode_text(prompts), sizes)

        train_denoiser(
            "class words",
            base,
            words,
            batch_at,
            recipe,
            steps=settings.steps_for(train.counts),
            seed=seed,
            optimiser=torch.optim.SparseAdam(words.parameters(), settings.learning_rate),
        )
        save_weights(words, folder / WORDS)

    def fitted_base(self, folder: Path) -> DiffusionBase:
        base, words = self._build()
        load_weights(words, folder / WORDS)
        return base

    def rewrite(self, request: Request) -> Request:
        return replace(request, prompt=photo_of(class_word(request.target)))
