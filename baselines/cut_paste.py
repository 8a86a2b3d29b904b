"""A control that needs no generator: each photo's object, moved to another photo's background."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageFilter, ImageOps
from safetensors.torch import load_file, save_file
from scipy.ndimage import gaussian_filter
from torch import Tensor

from baselines.cut_paste_settings import CutPasteSettings
from baselines.foreground import Patches, objectness, patches_of, two_clusters
from methods.contracts import Rendered, Synthesizer
from methods.data.encoding_cache import EncodingCache
from methods.data.images import Picture, load, reduced
from methods.data.pools import Request
from methods.encoders import Encoder, load_encoder
from methods.seeds import pick, random_for, stable_seed
from methods.settings import Sampling
from methods.workspace import in_batches

CENTRES, BACKGROUNDS = "centres.safetensors", "backgrounds"
BACKGROUND_SIDE = 1024
"""Backgrounds are stored with at most this shorter side."""
FILL_SIDE = 128
"""A hole is filled at this size, since what fills it is a blur."""
HOLE_FROM = -0.1
"""More is removed from a background than is cut out of a source, so no part of an object stays."""


def mask_of(
    scores: Tensor, size: tuple[int, int], threshold: float, softness: float
) -> Image.Image:
    """From the patches' objectness to a mask of that `size`, which is white over the object."""
    smooth = np.asarray(
        Image.fromarray(scores.cpu().numpy()).resize(size, Image.Resampling.BICUBIC)
    )
    return Image.fromarray(
        (255 * ((smooth - threshold) / softness + 0.5).clip(0, 1)).astype("uint8")
    )


def without_object(image: Image.Image, hole: Image.Image) -> Image.Image:
    """Fills the hole by blurring its surroundings inwards."""
    small = reduced(image, FILL_SIDE)
    pixels = np.asarray(small, float)
    known = (np.asarray(hole.resize(small.size).filter(ImageFilter.MaxFilter(5))) < 8)[..., None]
    filled = np.broadcast_to(pixels.mean((0, 1)), pixels.shape)
    for radius in (32, 16, 8, 4, 2):  # Each narrower blur takes over where it reaches the outside.
        weight, colour = (
            gaussian_filter(v, (radius, radius, 0)) for v in (1.0 * known, pixels * known)
        )
        trust = (8 * weight).clip(0, 1)
        filled = trust * colour / weight.clip(1e-6) + (1 - trust) * filled
    return Image.composite(Image.fromarray(filled.astype("uint8")).resize(image.size), image, hole)


class CutPaste(Synthesizer[CutPasteSettings]):
    needs_label = False
    at_once = 16

    def _patches(self, encoder: Encoder, pictures: Sequence[Picture]) -> Patches:
        return patches_of(encoder, [load(picture, encoder.size) for picture in pictures])

    def fit(self, seed: int, folder: Path) -> None:
        """The backgrounds are stored, so that rendering needs no photo but the source."""
        encoder, train = load_encoder(self.settings.encoder), self.train
        order = random_for(seed, "backgrounds").permutation(len(train))
        pictures = [train.pictures[index] for index in order[: self.settings.backgrounds]]
        batches = in_batches("patches", len(pictures), 16)
        parts = [self._patches(encoder, pictures[rows.start : rows.stop]) for rows in batches]
        patches = Patches(*map(torch.cat, zip(*parts, strict=True)))
        save_file({"centres": (centres := two_clusters(patches))}, folder / CENTRES)
        (folder / BACKGROUNDS).mkdir()
        for picture, scores in zip(pictures, objectness(patches.tokens, centres), strict=True):
            image = reduced(load(picture, BACKGROUND_SIDE // 2), BACKGROUND_SIDE)
            background = without_object(image, mask_of(scores, image.size, HOLE_FROM, 0.2))
            background.save(folder / BACKGROUNDS / _file_name(picture), quality=95)

    def load(self, folder: Path, sampling: Sampling) -> None:
        encoder, centres = (
            load_encoder(self.settings.encoder),
            load_file(folder / CENTRES)["centres"],
        )
        self.backgrounds = sorted((folder / BACKGROUNDS).iterdir())
        self.scores = EncodingCache[Picture](
            lambda pictures: (objectness(self._patches(encoder, pictures).tokens, centres),)
        )

    def render(self, requests: Sequence[Request]) -> list[Rendered]:
        sources = [self.train.pictures[request.source] for request in requests]
        return list(map(self._paste, requests, sources, self.scores(sources)[0], strict=True))

    def _paste(self, request: Request, source: Picture, scores: Tensor) -> Rendered:
        image, settings, own = source.open(), self.settings, _file_name(source)
        others = [file for file in self.backgrounds if file.name != own] or self.backgrounds
        with Image.open(pick(random_for(request.seed, "background"), others)) as file:
            background = ImageOps.fit(file, image.size)
        mask = mask_of(scores, image.size, settings.threshold, settings.softness)
        if not mask.getbbox():  # No object was found, and a bare background would be mislabelled.
            background = image
        return Rendered(replace(request, prompt=""), Image.composite(image, background, mask))


def _file_name(picture: Picture) -> str:
    return f"{stable_seed(picture.identity):x}.jpg"
