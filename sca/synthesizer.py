"""Salient concept-aware generation: the embedder, the adapter and the filter together."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor

from methods.contracts import Rendered, Synthesizer
from methods.data.encoding_cache import EncodingCache
from methods.data.images import Picture
from methods.data.pools import Request
from methods.diffusion.base import DiffusionBase
from methods.diffusion.sampler import Sampler
from methods.diffusion.views import View, plain_views, view_image
from methods.encoders import Clip, load_encoder
from methods.seeds import stable_seed
from methods.settings import Sampling
from methods.weights import load_weights, save_weights
from methods.workspace import in_batches
from sca.adapter import Adapter
from sca.adapter_files import load_adapter, save_adapter
from sca.adapter_training import AdapterTraining
from sca.embedder import concepts_of, train_embedder
from sca.filter import keep_best
from sca.settings import ScaSettings

EMBEDDER = "embedder.safetensors"


class Sca(Synthesizer[ScaSettings]):
    needs_label = False

    def _build(self) -> None:
        self.embedder = load_encoder(self.settings.embedder.backbone)
        self.base = DiffusionBase.load(self.generator)
        self.adapter = Adapter(self.base.unet, self.embedder.width, self.settings.adapter)
        self.concepts = EncodingCache(self._view_concepts)

    def _view_concepts(self, views: Sequence[View]) -> tuple[Tensor]:
        images = [view_image(view, self.embedder.size) for view in views]
        return (concepts_of(self.embedder, images),)

    def concept(self, picture: Picture) -> Tensor:
        return self.concepts([(picture, 0)])[0][0]

    def _source_concepts(self, requests: Sequence[Request]) -> Tensor:
        return self.concepts(plain_views(self.train, (request.source for request in requests)))[0]

    def fit(self, seed: int, folder: Path) -> None:
        torch.manual_seed(stable_seed(seed, "adapter weights"))
        self._build()
        train_embedder(self.embedder, self.train, self.settings.embedder, seed)
        training = AdapterTraining(
            self.base, self.adapter, self.concepts, self.train, self.settings.adapter, seed
        )
        training.run()
        if self.settings.adapter.check_concepts:
            true, shuffled = training.concept_losses()
            if true >= shuffled:
                raise RuntimeError(
                    f"The adapter ignores its concepts: the denoising loss is {true:.4f} with the "
                    f"true ones and {shuffled:.4f} with shuffled ones. Raise "
                    "sca.adapter.training.min_steps."
                )
        save_weights(self.embedder, folder / EMBEDDER)
        save_adapter(self.adapter, folder)

    def load(self, folder: Path, sampling: Sampling) -> None:
        self._build()
        load_weights(self.embedder, folder / EMBEDDER)
        load_adapter(self.adapter, folder)
        self.sample = Sampler(self.base, sampling)

    @torch.no_grad()
    def render(self, requests: Sequence[Request]) -> list[Rendered]:
        images = self.sample(
            [request.prompt for request in requests],
            [request.seed for request in requests],
            image_tokens=self.adapter.tokens(self._source_concepts(requests)),
            null_tokens=self.adapter.tokens(self.adapter.null_concept[None]),
        )
        return [Rendered(*pair) for pair in zip(requests, images, strict=True)]

    @cached_property
    def clip(self) -> Clip | None:
        return Clip(self.settings.filter.clip) if self.settings.filter.clip else None

    def score(self, rendered: Sequence[Rendered]) -> dict[str, list[float]]:
        scores: dict[str, list[float]] = {}
        for batch in in_batches("scoring", len(rendered), 64):
            images = [rendered[i].image for i in batch]
            requests = [rendered[i].request for i in batch]
            sources = self._source_concepts(requests)
            concept = torch.cosine_similarity(sources, concepts_of(self.embedder, images))
            scores.setdefault("concept", []).extend(concept.tolist())
            if self.clip:
                text = self.clip.similarity(images, [request.prompt for request in requests])
                scores.setdefault("text", []).extend(text.tolist())
        return scores

    def keep(self, targets: Sequence[int], scores: Mapping[str, Sequence[float]]) -> list[bool]:
        settings = self.settings.filter
        return keep_best(targets, scores, settings.drop, settings.per_class)
