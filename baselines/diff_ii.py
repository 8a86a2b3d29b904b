"""Diff-II (Wang and Chen, 2024): draws from a point on the circle through two inverted images."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from baselines.diff_ii_settings import DiffIiSettings
from baselines.diff_mix import subject, tuned_base
from methods.contracts import Rendered, Synthesizer
from methods.data.encoding_cache import EncodingCache
from methods.data.pools import Request
from methods.diffusion.inversion import invert
from methods.diffusion.sampler import Sampler
from methods.diffusion.views import View, latent_views
from methods.seeds import pick, random_for
from methods.settings import Sampling
from methods.text.captions import with_class_name
from methods.text.prompts import photo_of, swap
from methods.workspace import in_batches

ALIGNED = 1e-3
MIRRORED_AND_JITTERED = 3
"""The number of that view."""


def on_circle(first: Tensor, second: Tensor, turn: float) -> Tensor:
    """The point `turn` of a full circle on from `first`, away from `second`."""
    cosine = torch.cosine_similarity(first.flatten().double(), second.flatten().double(), dim=0)
    angle, along = math.acos(cosine.clamp(-1, 1)), 2 * math.pi * turn
    if math.sin(angle) < ALIGNED:  # The two are one image, which spans no circle.
        return first
    return (math.sin(angle + along) * first - math.sin(along) * second) / math.sin(angle)


class DiffIi(Synthesizer[DiffIiSettings]):
    """Diff-Mix's `fit` serves it."""

    def load(self, folder: Path, sampling: Sampling) -> None:
        base = tuned_base(self.generator, self.train, self.settings.tuning, folder)
        self.sample = Sampler(base, sampling.changed(solver="ddim"))
        latents = latent_views(base)

        def inverted(images: Sequence[tuple[View, int]]) -> tuple[Tensor]:
            moments = latents([view for view, _ in images])[0]
            prompts = [photo_of(subject(self.train, label)) for _, label in images]
            return (invert(base, moments, prompts, sampling.steps),)

        self.inverted = EncodingCache(inverted)

    def _partner(self, request: Request, rng: np.random.Generator) -> View:
        if self.sources_are_unrelated:
            # One image spans no circle, so the other point is a changed view of it.
            return self.train.pictures[request.source], MIRRORED_AND_JITTERED
        members = self.train.members[request.target]
        others = [index for index in members if index != request.source]
        return self.train.pictures[pick(rng, others or members)], 0

    def _starts(self, requests: Sequence[Request]) -> Tensor:
        images, turns = [], []
        for request in requests:
            rng = random_for(request.seed, "circle")
            views = [(self.train.pictures[request.source], 0), self._partner(request, rng)]
            images += [(view, request.target) for view in views]
            turns.append(rng.random())
        noise = self.inverted(images)[0]
        return torch.stack(list(map(on_circle, noise[::2], noise[1::2], turns, strict=True)))

    def _in_context(self, request: Request) -> Request:
        """The run's prompt, with the learnt word for the class's name."""
        category = self.train.classes[request.target]
        prompt = with_class_name(request.prompt, category)
        return replace(
            request, prompt=swap(prompt, category.name, subject(self.train, request.target))
        )

    def render(self, requests: Sequence[Request]) -> list[Rendered]:
        requests = [self._in_context(request) for request in requests]
        batches = in_batches("inverting", len(requests), 64)
        images = self.sample(
            [photo_of(subject(self.train, request.target)) for request in requests],
            [request.seed for request in requests],
            starts=torch.cat([self._starts(requests[rows.start : rows.stop]) for rows in batches]),
            opening=([request.prompt for request in requests], self.settings.context_share),
        )
        return list(map(Rendered, requests, images, strict=True))
