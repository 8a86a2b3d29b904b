"""Holds generated birds against what was asked for. Only the aviary can be judged so exactly."""

import operator
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean

import torch
from PIL import Image

from benchmarks.miniature.judge import Judge
from benchmarks.miniature.species import HABITATS, SPECIES, scene
from benchmarks.stages import specs
from benchmarks.stages.outputs import MEASURED
from benchmarks.stages.requests import read_requests
from methods.data.images import load_square
from methods.data.pixels import to_pixels
from methods.data.pools import read_pool
from methods.diffusion.base import DiffusionBase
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
    true_traits = [SPECIES[label].traits for label in labels]
    return {
        "species": 100 * fmean(map(operator.eq, species, labels, strict=True)),
        "traits": 100 * fmean(map(operator.eq, traits, true_traits, strict=True)),
        "habitat": 100 * fmean(in_place) if in_place else "its prompts name no habitat",
    }


def judge_pool(out: Path, spec: specs.JudgePool) -> None:
    pool = [image for part in spec.pools for image in read_pool(part.folder)]
    pool = [image for image in pool if image.kept or not spec.only_kept]
    asked = [image.request for image in pool]
    if spec.requests and spec.train:
        asked = read_requests(spec.requests.folder, spec.train, 0, len(pool))
    labels, prompts = [request.target for request in asked], [request.prompt for request in asked]
    judge = Judge.load(spec.judge)
    shares = _shares(judge, lambda rows: [pool[i].picture.open() for i in rows], labels, prompts)
    MEASURED.write(out, {name: shares[name] for name in spec.metrics})


def judge_reconstructions(out: Path, spec: specs.JudgeReconstructions) -> None:
    base, judge, birds = DiffusionBase.load(spec.generator), Judge.load(spec.judge), spec.birds
    torch.manual_seed(0)

    def reconstructed(rows: range) -> list[Image.Image]:
        pixels = to_pixels([load_square(birds.pictures[i], base.size) for i in rows])
        return base.decode(base.draw_latents(base.encode_pixels(pixels)))

    MEASURED.write(out, _shares(judge, reconstructed, birds.labels, birds.captions))
