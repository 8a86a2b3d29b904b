"""Trains the adapter to draw each training view from its own concept and caption."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from methods import replicas
from methods.data.encoding_cache import EncodingCache
from methods.data.images import ImageSet
from methods.data.mixture import epoch_batch, real_batch
from methods.diffusion.base import Condition, DiffusionBase
from methods.diffusion.denoising import denoising_losses, train_denoiser
from methods.diffusion.views import View, latent_views, plain_views, random_views
from methods.seeds import random_for, stable_seed
from methods.text.captions import training_captions
from methods.workspace import in_batches
from sca.adapter import Adapter
from sca.settings import AdapterSettings
from sca.whitening import Whitening

CHECKED_IMAGES = 256


def dropped_conditions(count: int, chance: float) -> tuple[Tensor, Tensor]:
    """Which rows lose the image, and which the text. Either alone, or both, at `chance` each."""
    roll = torch.rand(count)
    return roll < 2 * chance, (chance <= roll) & (roll < 3 * chance)


class AdapterTraining:
    def __init__(
        self,
        base: DiffusionBase,
        adapter: Adapter,
        concepts: EncodingCache[View],
        train: ImageSet,
        settings: AdapterSettings,
        seed: int,
    ) -> None:
        self.base, self.adapter, self.concepts = base, adapter, concepts
        self.train, self.settings, self.seed = train, settings, seed
        self.latents = latent_views(base)
        self.whitening: Whitening | None = None

    def run(self) -> None:
        if self.settings.null_concept == "mean":
            self.adapter.null_concept.copy_(self._mean_concept())
        if self.settings.whitening:
            self.whitening = Whitening.of(self._weighted_concepts(), self.settings.whitening)
        recipe = self.settings.training
        steps = recipe.steps_for(len(self.train))
        train_denoiser(
            "adapter", self.base, self.adapter, self._batch_at, recipe, steps=steps, seed=self.seed
        )
        if self.whitening:
            self.whitening.fold_into(self.adapter.first_layer)

    def _mean_concept(self) -> Tensor:
        """Each replica embeds its share of the images."""
        share = range(replicas.rank(), len(self.train), replicas.count())
        batches = in_batches("concepts", len(share), 64)
        views = (plain_views(self.train, (share[i] for i in batch)) for batch in batches)
        sums = [self.concepts(batch)[0].sum(0) for batch in views]
        part = torch.stack(sums).sum(0) if sums else torch.zeros_like(self.adapter.null_concept)
        return replicas.total(part) / len(self.train)

    def _weighted_concepts(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Every class weighs the same, so that the rare ones' directions count."""
        train, counts = self.train, self.train.counts
        for batch in in_batches("concepts", len(train), 64):
            weights = [1 / (counts[train.labels[i]] * len(train.present)) for i in batch]
            yield self.concepts(plain_views(train, batch))[0], torch.tensor(weights)

    def _batch_at(self, step: int, rows: slice) -> tuple[Tensor, Condition]:
        settings, rng = self.settings, random_for(self.seed, "adapter", step, rows.start)
        size = settings.training.batch_size
        indices = real_batch(self.train, size, self.seed, step, settings.balanced)[rows]
        # The embedder sees the very view that is to be drawn.
        views = random_views(self.train, indices, settings.views, rng)
        (concepts,) = self.concepts(views)
        no_image, no_text = dropped_conditions(len(views), settings.condition_dropout)
        concepts[no_image] = self.adapter.null_concept
        if self.whitening:
            concepts = self.whitening(concepts)
        captions = training_captions(
            self.train, indices, settings.meta_class_rate, rng, settings.phrase_rate
        )
        moments, condition = self._condition(views, captions, concepts)
        return moments, self.base.without_text(condition, no_text)

    def _condition(
        self, views: Sequence[View], captions: Sequence[str], concepts: Tensor
    ) -> tuple[Tensor, Condition]:
        moments, sizes = self.latents(views)
        text, pooled = self.base.remembered_text(captions)
        return moments, Condition(text, pooled, sizes, self.adapter.tokens(concepts))

    @torch.no_grad()
    def concept_losses(self) -> tuple[float, float]:
        """The denoising loss with each image's own concept and with another's, on one noise."""
        indices = epoch_batch(len(self.train), CHECKED_IMAGES, self.seed, 0)
        (true,) = self.concepts(plain_views(self.train, indices))
        totals = [0.0, 0.0]
        for batch in in_batches("concept check", len(indices), self.settings.training.pass_size):
            chosen = [indices[i] for i in batch]
            captions = training_captions(self.train, chosen, 1.0, random_for(self.seed))
            views = plain_views(self.train, chosen)
            for side, concepts in enumerate((true, true.roll(1, 0))):
                inputs = self._condition(views, captions, concepts[list(batch)])
                torch.manual_seed(stable_seed(self.seed, "concept check", batch.start))
                totals[side] += denoising_losses(self.base, *inputs).sum().item()
        return totals[0] / len(indices), totals[1] / len(indices)
