"""The races of the generator: sampling, adapter training and textual inversion."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from torch.nn.functional import normalize

from benchmarks.cli.speed.race import CONFIGURED, OFFICIAL, Race, Rival, Side, Stopwatch
from benchmarks.cli.speed.stock import sampling, tuning
from benchmarks.cli.speed.workload import Workload
from benchmarks.engine.models import SHIPPED
from benchmarks.engine.spec import MethodRef
from benchmarks.reporting.measuring import measure
from benchmarks.stages.generation import store
from methods import registry
from methods.data.images import Category, ImageSet, load_square
from methods.data.pools import Request, image_file
from methods.encoders import load_encoder
from methods.text.prompts import photo_of
from methods.workspace import current, working_in

INVERTED_CLASSES = 100


def _build(load: Workload, name: str, *more: str, train: ImageSet | None = None) -> Any:
    entry, config = registry.method(name), load.run_spec(*more).config
    return MethodRef(entry.target, config.of(entry)).build(train or load.images, config.generator)


def _adapter(load: Workload) -> Path:
    """Any will do, since both sides load the same one."""
    if not (folder := load.folder / "adapter").exists():
        folder.mkdir()
        brief = ("sca.adapter.training={min_steps=1, batch_size=8}", "generator.compile=false")
        _build(load, "sca", *brief).fit(0, folder)
    return folder


def requests_for(load: Workload, count: int, first: int = 0) -> list[Request]:
    train = load.images
    sources = (number * 7 % len(train) for number in range(first, first + count))
    return [
        Request(i, train.labels[i], photo_of(train.classes[train.labels[i]].name), seed)
        for seed, i in enumerate(sources, first)
    ]


def sample_ours(load: Workload, method: str, watch: Stopwatch, folder: Path) -> float:
    synthesizer, count = _build(load, method), load.size.images
    synthesizer.load(_adapter(load) if method == "sca" else folder, load.config.sampling)
    synthesizer.render(requests_for(load, load.config.sampling.batch_size, first=count))
    watch.restart()
    images = [made.image for made in synthesizer.render(requests_for(load, count))]
    store(images, [image_file(folder, number) for number in range(count)], None)
    return count


def sample_stock(
    load: Workload, method: str, batch: int | None, watch: Stopwatch, folder: Path
) -> float:
    """Without a `batch`, the official way. It is handed the concepts, which we must compute."""
    share = 1 if batch else load.size.official_share
    count = (batch or 1) * max(1, round(load.size.images / share / (batch or 1)))
    asked, adapter = requests_for(load, count), _adapter(load) if method == "sca" else None
    rows: list[dict[str, Any]] = [
        {"prompt": request.prompt, "seed": request.seed, "file": image_file(folder, request.seed)}
        for request in asked
    ]
    if adapter:
        for row, concept in zip(rows, _concepts(load, asked), strict=True):
            row["concept"] = concept
    else:
        (strength,) = load.of(method).strengths
        for row, request in zip(rows, asked, strict=True):
            row.update(source=str(load.images.pictures[request.source]), strength=strength)
    given: dict[str, Any] = load.sampling(not batch, batch or 1) | {"warm": watch.restart}
    sampling.sample(**given, requests=rows, adapter=str(adapter) if adapter else None)
    return count


def _concepts(load: Workload, asked: Sequence[Request]) -> list[list[float]]:
    embedder = load_encoder(load.of("sca").embedder.backbone)
    images = [load_square(load.images.pictures[request.source], embedder.size) for request in asked]
    return list(normalize(embedder.embed(images)).tolist())


def _sampling(load: Workload, work: str, method: str) -> Race:
    config, stock = load.config, partial(sample_stock, load, method)
    size = measure(config.generator)
    (cost, *_) = load.of(method).rendering_uses(config.generator, config.sampling)
    rivals = [
        Rival(OFFICIAL, 8, [partial(stock, None)]),
        Rival(
            CONFIGURED, 2 if load.full_size else 1.5, [partial(stock, n) for n in load.size.batches]
        ),
    ]
    flop = cost.passes * size.flop + size.decoding
    return Race(work, "images", partial(sample_ours, load, method), rivals, flop=flop)


def text_to_image(load: Workload) -> Race:
    return _sampling(load, "Text-to-image", "sca")


def image_to_image(load: Workload) -> Race:
    return _sampling(load, "Image-to-image", "real-guidance")


def adapter_training(load: Workload) -> Race:
    recipe = load.of("sca").adapter.training

    def ours(watch: Stopwatch, folder: Path, batch: int = recipe.pass_size) -> float:
        def report(activity: str, done: int, total: int) -> None:
            if activity == "adapter" and done in (1, total):
                watch.restart() if done == 1 else watch.stop()

        with working_in(replace(current(), report=report)):
            _build(load, "sca", f"sca.adapter.training.micro_batch={batch}").fit(0, folder)
        if not (kept := load.folder / "adapter").exists():
            shutil.copytree(folder, kept)
        return (recipe.min_steps - 1) * recipe.batch_size

    def stock(official: bool, batch: int, watch: Stopwatch, folder: Path) -> float:
        # Its steps all cost the same, so a few tell. The official ones are of two images.
        passes = 1 if official else recipe.batch_size // batch
        steps = max(4 if official else 2, recipe.min_steps // 4)
        tuning.train_adapter(
            **load.stock(official),
            adapter=str(_adapter(load)),
            embedder=str(SHIPPED / "miniature-clip"),
            rows=[(file, photo_of(f"class {label}")) for file, label in load.train],
            steps=steps,
            batch=batch,
            passes=passes,
            warm=watch.restart,
        )
        return steps * batch * passes

    batches = {min(times * recipe.pass_size, recipe.batch_size) for times in (2, 4)}
    rivals = [
        Rival(OFFICIAL, 3, [partial(stock, True, 2)]),
        Rival(
            CONFIGURED,
            3 if load.full_size else 2,
            [partial(stock, False, n) for n in sorted(batches)],
        ),
    ]
    flop = 2 * measure(load.config.generator).flop  # The frozen weights need no gradients.
    also: dict[str, Side] = {}
    if (most := max(batches)) > recipe.pass_size:
        also[f"The same, in micro-batches of {most}"] = partial(ours, batch=most)
    return Race("Adapter training", "images", ours, rivals, flop=flop, also=also)


def textual_inversion(load: Workload) -> Race:
    """The photos are dealt out into a hundred classes, which only the clock will judge."""
    labels = [number % INVERTED_CLASSES for number in range(len(load.images))]
    count = max(labels) + 1

    def ours(watch: Stopwatch, folder: Path) -> float:
        classes = tuple(Category(f"class {label}", "bird") for label in range(count))
        train = replace(load.images, labels=tuple(labels), classes=classes)
        _build(load, "da-fusion", train=train).fit(0, folder)
        return count

    def stock(watch: Stopwatch, folder: Path) -> float:
        few = max(1, count // load.size.official_share)
        pairs = zip(load.images.pictures, labels, strict=True)
        rows = [(str(picture), label) for picture, label in pairs if label < few]
        tuning.invert(**load.inversion(True, rows, folder))
        return few

    return Race(
        f"Textual inversion of {count} classes", "classes", ours, [Rival(OFFICIAL, 4, [stock])]
    )
