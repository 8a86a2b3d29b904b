"""From training images to a pool: fit a synthesizer, render in shards, and filter."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import compress
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from benchmarks.graph.reference import MethodRef
from benchmarks.stages.outputs import COUNTS
from benchmarks.stages.requests import read_requests
from benchmarks.stages.text import captioned
from methods.contracts import Rendered, Synthesizer
from methods.data.images import ImageSet, reduced
from methods.data.pools import PoolImage, Request, image_file, iter_pool, write_pool
from methods.settings import GeneratorSettings, Recipe, Sampling
from methods.workspace import current, in_batches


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


def build(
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
    build(method, captioned(train, captions), generator, base).fit(seed, out)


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
    kept = current().kept
    if kept.get("settings") != (method, sampling):
        kept.clear()
        kept.update(settings=(method, sampling), loaded=build(method, train, generator, base))
        kept["loaded"].load(fitted, sampling or Sampling())
    synthesizer = kept["loaded"]
    rendered = synthesizer.render(asked := read_requests(requests, train, *span))
    _check(rendered, asked, train, method.target)
    files = [image_file(out, number) for number in range(*span)]
    scores = synthesizer.score(rendered)
    store([made.image for made in rendered], files, stored_size)
    images = []
    for index, (file, made) in enumerate(zip(files, rendered, strict=True)):
        own = {name: values[index] for name, values in scores.items()}
        images.append(PoolImage(file=file, request=made.request, weight=made.weight, scores=own))
    write_pool(out, images)


def store(images: Sequence[Image.Image], files: Sequence[Path], size: int | None) -> None:
    def save(image: Image.Image, file: Path) -> None:
        # A copy, since saving marks the image, and `copies` gives one image many times.
        reduced(image, size).copy().save(file, compress_level=1)

    with ThreadPoolExecutor(torch.get_num_threads()) as threads:
        list(threads.map(save, images, files))


def _check(
    rendered: Sequence[Rendered], asked: Sequence[Request], train: ImageSet, who: str
) -> None:
    """A method's slip would otherwise pass for its result."""
    if [made.request.target for made in rendered] != [request.target for request in asked]:
        raise ValueError(f"{who} must render one image for each request, in order, of its target.")
    if not all(
        0 <= made.weight <= 1 and 0 <= made.request.source < len(train) for made in rendered
    ):
        raise ValueError(
            f"{who} gave a weight outside 0 to 1, or a source that is no training image."
        )


def adopt(
    out: Path,
    *,
    images: ImageSet,
    sources: Sequence[int],
    others: Sequence[int],
    weights: Sequence[float],
    stored_size: int | None,
) -> None:
    """A shard of what another tool made. It is copied, since the cache must not change with it."""
    adopted = []
    for (i,) in in_batches("copying", len(images), 1):
        store([images.pictures[i].open()], [file := image_file(out, i)], stored_size)
        request = Request(sources[i], images.labels[i], images.captions[i], seed=0)
        adopted.append(
            PoolImage(file=file, request=request, weight=weights[i], scores={}, other=others[i])
        )
    write_pool(out, adopted)


def select(
    out: Path, *, method: MethodRef, train: ImageSet, shards: Sequence[Path], counts: Sequence[int]
) -> None:
    """The pool is each class's first `counts` images, so a smaller K needs no images of its own."""

    def images() -> Iterator[PoolImage]:
        seen = Counter[int]()
        for image in (image for shard in shards for image in iter_pool(shard)):
            seen[target := image.request.target] += 1
            if seen[target] <= counts[target]:
                yield image

    targets = array("i")
    scores: dict[str, array[float]] = defaultdict(lambda: array("d"))
    for image in images():
        targets.append(image.request.target)
        for name, value in image.scores.items():
            scores[name].append(value)
    kept = build(method, train, None, None).keep(targets, scores)
    pairs = zip(images(), kept, strict=True)
    write_pool(out, (image.model_copy(update={"kept": flag}) for image, flag in pairs))
    tallies = {"synthetic": Counter(targets), "kept": Counter(compress(targets, kept))}
    labels = range(len(train.classes))
    COUNTS.write(out, {k: [v[label] for label in labels] for k, v in tallies.items()})
