"""From training images to a pool: fit a synthesizer, render in shards, and filter."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.graph.reference import MethodRef
from benchmarks.stages.text import captioned
from methods.contracts import Synthesizer
from methods.data.images import ImageSet, reduced
from methods.data.pools import PoolImage, read_pool, read_requests, write_pool
from methods.settings import GeneratorSettings, Recipe, Sampling


def tune(
    out: Path,
    *,
    train: ImageSet,
    captions: Sequence[Path],
    generator: GeneratorSettings,
    recipe: Recipe,
    seed: int,
) -> None:
    # Imported here, so that methods without a generator never wait for diffusers.
    from methods.diffusion.base import DiffusionBase
    from methods.diffusion.tuning import tune_base

    base = DiffusionBase.load(generator)
    tune_base(base, captioned(train, captions), recipe, seed)
    base.save(out)


def _build(
    method: MethodRef, train: ImageSet, generator: GeneratorSettings | None, base: Path | None
) -> Synthesizer[Any]:
    if generator and base:
        generator = generator.changed(model=str(base))
    return method.build(train, generator)


def fit(
    out: Path,
    *,
    method: MethodRef,
    train: ImageSet,
    generator: GeneratorSettings | None,
    base: Path | None,
    captions: Sequence[Path],
    seed: int,
) -> None:
    _build(method, captioned(train, captions), generator, base).fit(seed, out)


def render(
    out: Path,
    *,
    method: MethodRef,
    train: ImageSet,
    generator: GeneratorSettings | None,
    base: Path | None,
    fitted: Path,
    sampling: Sampling | None,
    requests: Path,
    span: tuple[int, int],
    stored_size: int | None,
) -> None:
    synthesizer = _build(method, train, generator, base)
    synthesizer.load(fitted, sampling or Sampling())
    rendered = synthesizer.render(read_requests(requests, *span))
    scores = synthesizer.score(rendered)
    images = []
    for index, (number, made) in enumerate(zip(range(*span), rendered, strict=True)):
        reduced(made.image, stored_size).save(file := out / f"{number:07}.png", compress_level=1)
        own = {name: values[index] for name, values in scores.items()}
        images.append(PoolImage(file=file, request=made.request, weight=made.weight, scores=own))
    write_pool(out, images)


def select(out: Path, *, method: MethodRef, train: ImageSet, shards: Sequence[Path]) -> None:
    images = [image for shard in shards for image in read_pool(shard)]
    scores = {name: [image.scores[name] for image in images] for name in images[0].scores}
    targets = [image.request.target for image in images]
    kept = _build(method, train, None, None).keep(targets, scores)
    pairs = zip(images, kept, strict=True)
    write_pool(out, (image.model_copy(update={"kept": flag}) for image, flag in pairs))
