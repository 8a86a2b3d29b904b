"""From training images to a pool: fit a synthesizer, render in shards, and filter."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import compress
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from benchmarks.stages import specs
from benchmarks.stages.outputs import COUNTS
from benchmarks.stages.requests import read_requests
from benchmarks.stages.text import captioned
from methods.contracts import Rendered, Synthesizer
from methods.data.images import ImageSet, reduced
from methods.data.pools import PoolImage, Request, image_file, iter_pool, write_pool
from methods.settings import Sampling
from methods.workspace import current, in_batches


def tune(out: Path, spec: specs.TuneGenerator) -> None:
    # Imported here, so that methods without a generator never wait for diffusers.
    from methods.diffusion.base import DiffusionBase
    from methods.diffusion.tuning import tune_base

    base = DiffusionBase.load(spec.generator, exact=True)
    tune_base(base, captioned(spec.train, spec.captions), spec.recipe, spec.seed)
    base.save(out)


def build_synthesizer(spec: specs.WithSynthesizer, train: ImageSet) -> Synthesizer[Any]:
    generator = spec.generator
    if generator and spec.base:
        generator = generator.changed(model=str(spec.base.folder))
    return spec.method.build(train, generator)


def fit(out: Path, spec: specs.Fit) -> None:
    build_synthesizer(spec, captioned(spec.train, spec.captions)).fit(spec.seed, out)


def render(out: Path, spec: specs.Render) -> None:
    kept, settings = current().kept, (spec.method, spec.sampling)
    if kept.get("settings") != settings:
        kept.clear()
        kept.update(settings=settings, loaded=build_synthesizer(spec, spec.train))
        kept["loaded"].load(spec.fitted.folder, spec.sampling or Sampling())
    synthesizer = kept["loaded"]
    asked = read_requests(spec.requests.folder, spec.train, *spec.span)
    files, images = [image_file(out, number) for number in range(*spec.span)], list[PoolImage]()
    batches: Iterable[range] = [range(len(asked))]  # Such a method reports its own progress.
    if synthesizer.at_once:
        batches = in_batches("rendering", len(asked), synthesizer.at_once)
    for rows in (slice(batch.start, batch.stop) for batch in batches):
        images += _render_into(files[rows], synthesizer, asked[rows], spec)
    write_pool(out, images)


def _render_into(
    files: Sequence[Path],
    synthesizer: Synthesizer[Any],
    asked: Sequence[Request],
    spec: specs.Render,
) -> Iterator[PoolImage]:
    rendered = synthesizer.render(asked)
    _check(rendered, asked, spec.train, spec.method.target)
    scores = synthesizer.score(rendered)
    store([made.image for made in rendered], files, spec.stored_size)
    for index, (file, made) in enumerate(zip(files, rendered, strict=True)):
        scored = {name: values[index] for name, values in scores.items()}
        yield PoolImage(file=file, request=made.request, weight=made.weight, scores=scored)


def store(images: Sequence[Image.Image], files: Sequence[Path], size: int | None) -> None:
    def save(image: Image.Image, file: Path) -> None:
        # A copy, since saving marks the image, and `copies` gives one image many times.
        reduced(image, size).copy().save(file, compress_level=1)

    with ThreadPoolExecutor(torch.get_num_threads()) as threads:
        list(threads.map(save, images, files))


def _check(
    rendered: Sequence[Rendered], asked: Sequence[Request], train: ImageSet, who: str
) -> None:
    """Raises if a method has broken its contract, which would otherwise pass for its result."""
    if [made.request.target for made in rendered] != [request.target for request in asked]:
        raise ValueError(f"{who} must render one image for each request, in order, of its target.")
    if not all(
        0 <= made.weight <= 1 and 0 <= made.request.source < len(train) for made in rendered
    ):
        raise ValueError(
            f"{who} gave a weight outside 0 to 1, or a source that is no training image."
        )


def adopt(out: Path, spec: specs.Adopt) -> None:
    images, adopted = spec.images, []
    for (i,) in in_batches("copying", len(images), 1):
        store([images.pictures[i].open()], [file := image_file(out, i)], spec.stored_size)
        request = Request(spec.sources[i], images.labels[i], images.captions[i], seed=0)
        weight, other = spec.weights[i], spec.others[i]
        adopted.append(PoolImage(file=file, request=request, weight=weight, scores={}, other=other))
    write_pool(out, adopted)


def select(out: Path, spec: specs.Select) -> None:
    def images() -> Iterator[PoolImage]:
        seen = Counter[int]()
        for image in (image for shard in spec.shards for image in iter_pool(shard.folder)):
            seen[target := image.request.target] += 1
            if seen[target] <= spec.counts[target]:
                yield image

    targets = array("i")
    scores: dict[str, array[float]] = defaultdict(lambda: array("d"))
    for image in images():
        targets.append(image.request.target)
        for name, value in image.scores.items():
            scores[name].append(value)
    kept = spec.method.build(spec.train, None).keep(targets, scores)
    pairs = zip(images(), kept, strict=True)
    write_pool(out, (image.model_copy(update={"kept": flag}) for image, flag in pairs))
    tallies = {"synthetic": Counter(targets), "kept": Counter(compress(targets, kept))}
    labels = range(len(spec.train.classes))
    COUNTS.write(out, {k: [v[label] for label in labels] for k, v in tallies.items()})
