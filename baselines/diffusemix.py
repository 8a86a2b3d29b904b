"""DiffuseMix (Islam et al., 2024): half a photo, half its restyled copy, and a faint fractal."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from diffusers import EulerAncestralDiscreteScheduler
from PIL import Image

from baselines.diffusemix_settings import DiffuseMixSettings
from baselines.fractals import fractal
from methods.contracts import Rendered, Synthesizer
from methods.data.images import load_square
from methods.data.pools import Request
from methods.diffusion.stock import StockPipeline
from methods.seeds import random_for
from methods.settings import Sampling

RAMP = 20 / 256


def mask(size: int) -> np.ndarray:
    """The generated image's share along one axis."""
    ramp = max(2, 2 * round(size * RAMP / 2))
    return np.pad(np.linspace(0, 1, ramp), (size - ramp) // 2, "edge")


def blend(
    real: np.ndarray, made: np.ndarray, pattern: np.ndarray, turns: int, share: float
) -> np.ndarray:
    """`turns` says which side is real. The authors' is always the left or the top."""
    weights = np.rot90(np.tile(mask(len(real)), (len(real), 1)), turns)[..., None]
    return (1 - share) * ((1 - weights) * real + weights * made) + share * pattern


class DiffuseMix(Synthesizer[DiffuseMixSettings]):
    needs_label = False

    def load(self, folder: Path, sampling: Sampling) -> None:
        self.edit = StockPipeline(self.generator, sampling)
        pipeline = self.edit.pipeline
        pipeline.scheduler = EulerAncestralDiscreteScheduler.from_config(pipeline.scheduler.config)

    def _source(self, request: Request) -> Image.Image:
        return load_square(self.train.pictures[request.source], self.generator.size)

    def _style(self, request: Request) -> str:
        """A source's variants take the styles in turn. A lone photo's style follows its seed."""
        turn = request.seed if self.sources_are_unrelated else request.source + request.variant
        return self.settings.styles[turn % len(self.settings.styles)]

    def render(self, requests: Sequence[Request]) -> list[Rendered]:
        settings = self.settings
        requests = [replace(request, prompt=self._style(request)) for request in requests]
        edited = self.edit(
            requests,
            lambda batch: {
                "image": [self._source(request) for request in batch],
                "image_guidance_scale": settings.image_guidance,
            },
        )
        rendered = []
        for request, made in zip(requests, edited, strict=True):
            rng, real = random_for(request.seed, "blend"), np.asarray(self._source(request))
            turns, pattern = int(rng.integers(4)), fractal(len(real), rng)
            mixed = blend(real, np.asarray(made), pattern, turns, settings.fractal_share)
            rendered.append(Rendered(request, Image.fromarray(mixed.round().astype(np.uint8))))
        return rendered
