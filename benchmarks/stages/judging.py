"""Holds generated birds against what was asked for. Only the aviary can be judged so exactly."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from benchmarks.aviary.judge import Judge
from benchmarks.aviary.species import SPECIES, scene
from benchmarks.files import write_json
from benchmarks.stages.requests import read_requests
from methods.data.images import ImageSet, load_square
from methods.data.pixels import to_pixels
from methods.data.pools import read_pool
from methods.diffusion.base import DiffusionBase
from methods.settings import GeneratorSettings
from methods.workspace import in_batches

VERDICT = "verdict.json"


def _shares(
    judge: Judge, images: Sequence[Image.Image], labels: Sequence[int], prompts: Sequence[str]
) -> np.ndarray:
    """For each image: in the prompt's habitat, most like its species, and every trait right."""
    rows = zip(judge.read(images), labels, prompts, strict=True)
    return np.array(
        [
            (prompt.endswith(scene(habitat)), species == label, traits == SPECIES[label].traits)
            for (traits, habitat, species), label, prompt in rows
        ]
    )


def judge_pool(
    out: Path, *, judge: Path, shards: Sequence[Path], requests: Path, train: ImageSet
) -> None:
    """The pool before any filter, against the requests as they were made."""
    pool = [image for shard in shards for image in read_pool(shard)]
    asked, reader = read_requests(requests, train, 0, len(pool)), Judge.load(judge)
    parts = [
        _shares(
            reader,
            [pool[i].picture.open() for i in batch],
            [asked[i].target for i in batch],
            [asked[i].prompt for i in batch],
        )
        for batch in in_batches("judging", len(pool), 256)
    ]
    write_json(out / VERDICT, (100 * np.concatenate(parts).mean(0)).tolist())


def judge_reconstructions(
    out: Path, *, judge: Path, birds: ImageSet, generator: GeneratorSettings
) -> None:
    """The judge's own accuracy: on drawn birds that went through the VAE."""
    base, reader, parts = DiffusionBase.load(generator), Judge.load(judge), []
    torch.manual_seed(0)
    for batch in in_batches("judging", len(birds), 64):
        pixels = to_pixels([load_square(birds.pictures[i], base.size) for i in batch])
        images = base.decode(base.draw_latents(base.encode_pixels(pixels)))
        labels, captions = [birds.labels[i] for i in batch], [birds.captions[i] for i in batch]
        parts.append(_shares(reader, images, labels, captions))
    write_json(out / VERDICT, (100 * np.concatenate(parts).mean(0)).tolist())
