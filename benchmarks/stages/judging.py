"""Holds generated birds against what was asked for. Only the aviary can be judged so exactly."""

from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean

import torch
from PIL import Image

from benchmarks.aviary.judge import Judge
from benchmarks.aviary.species import HABITATS, SPECIES, scene
from benchmarks.stages.outputs import MEASURED
from benchmarks.stages.requests import read_requests
from methods.data.images import ImageSet, load_square
from methods.data.pixels import to_pixels
from methods.data.pools import PoolImage, Request, read_pool
from methods.diffusion.base import DiffusionBase
from methods.settings import GeneratorSettings
from methods.workspace import in_batches

SCENES = tuple(map(scene, HABITATS))


def _shares(
    judge: Judge,
    images_at: Callable[[range], Sequence[Image.Image]],
    labels: Sequence[int],
    prompts: Sequence[str],
) -> dict[str, float | str]:
    """The percent that are most like their species, have its every trait, and are where asked."""
    batches = in_batches("judging", len(labels), 64)
    seen = [verdict for batch in batches for verdict in judge.read(images_at(batch))]
    traits, habitats, species = zip(*seen, strict=True)
    places = zip(prompts, map(scene, habitats), strict=True)
    in_place = [prompt.endswith(place) for prompt, place in places if prompt.endswith(SCENES)]
    return {
        "species": 100 * fmean(own == n for own, n in zip(species, labels, strict=True)),
        "traits": 100
        * fmean(own == SPECIES[n].traits for own, n in zip(traits, labels, strict=True)),
        "habitat": 100 * fmean(in_place) if in_place else "its prompts name no habitat",
    }


def _against(
    judge: Path, pool: Sequence[PoolImage], asked: Sequence[Request]
) -> dict[str, float | str]:
    labels, prompts = [own.target for own in asked], [own.prompt for own in asked]
    return _shares(
        Judge.load(judge), lambda rows: [pool[i].picture.open() for i in rows], labels, prompts
    )


def judge_birds(out: Path, *, sample: Path, judge: Path) -> None:
    """Against the requests as the method carried them out."""
    pool = read_pool(sample)
    found = _against(judge, pool, [image.request for image in pool])
    MEASURED.write(out, {name: found[name] for name in ("traits", "habitat")})


def judge_kept(out: Path, *, pool: Path, judge: Path) -> None:
    """The images that a classifier trains on."""
    kept = [image for image in read_pool(pool) if image.kept]
    MEASURED.write(out, _against(judge, kept, [image.request for image in kept]))


def judge_pool(
    out: Path, *, judge: Path, shards: Sequence[Path], requests: Path, train: ImageSet
) -> None:
    """The pool before any filter, against the requests as they were made."""
    pool = [image for shard in shards for image in read_pool(shard)]
    MEASURED.write(out, _against(judge, pool, read_requests(requests, train, 0, len(pool))))


def judge_reconstructions(
    out: Path, *, judge: Path, birds: ImageSet, generator: GeneratorSettings
) -> None:
    """The judge's own accuracy: on drawn birds that went through the VAE."""
    base, reader = DiffusionBase.load(generator), Judge.load(judge)
    torch.manual_seed(0)

    def reconstructed(rows: range) -> list[Image.Image]:
        pixels = to_pixels([load_square(birds.pictures[i], base.size) for i in rows])
        return base.decode(base.draw_latents(base.encode_pixels(pixels)))

    MEASURED.write(out, _shares(reader, reconstructed, birds.labels, birds.captions))
