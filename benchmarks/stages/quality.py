"""Each measure of a pool is a stage of its own, and gives its metrics or why it cannot."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from benchmarks.aviary.drawing import Bird
from benchmarks.classifier.files import load_learner
from benchmarks.classifier.metrics import Scores, score
from benchmarks.graph.reference import MethodRef
from benchmarks.stages.generation import build
from benchmarks.stages.outputs import COUNTS, MEASURED, SCORES
from methods.data.images import Category, ImageSet, load
from methods.data.pools import PoolImage, iter_pool, read_pool, write_pool
from methods.encoders import Clip, load_encoder
from methods.learners import encode
from methods.loading import resolve
from methods.seeds import random_for
from methods.settings import EncoderSettings, GeneratorSettings, Sampling
from methods.text.prompts import with_class_names
from methods.workspace import in_batches

SEEN_AT = 256


def sample_pool(out: Path, *, pool: Path, images: int, seed: int) -> None:
    """Kept or not."""
    total = sum(COUNTS.read(pool)["synthetic"])
    chosen = set(random_for(seed, "quality").choice(total, images, replace=False).tolist())
    write_pool(out, (image for index, image in enumerate(iter_pool(pool)) if index in chosen))


def _batches(pool: Sequence[PoolImage]) -> Iterator[tuple[Sequence[PoolImage], list[Image.Image]]]:
    for rows in in_batches("measuring", len(pool), 64):
        batch = pool[rows.start : rows.stop]
        yield batch, [image.picture.open() for image in batch]


def _mean(pool: Sequence[PoolImage], of: Callable[[Sequence[PoolImage], Any], Tensor]) -> float:
    return torch.cat([of(*batch).float().cpu() for batch in _batches(pool)]).mean().item()


def dreamsim(out: Path, *, sample: Path, train: ImageSet, folder: Path) -> None:
    from benchmarks.quality.dreamsim import load_dreamsim

    pool = read_pool(sample)
    if any(image.request.source < 0 for image in pool):
        return MEASURED.write(out, {"dreamsim": "the images' sources are not known"})
    distances = load_dreamsim(folder)

    def to_sources(batch: Sequence[PoolImage], images: list[Image.Image]) -> Tensor:
        return distances([load(train.pictures[i.request.source], SEEN_AT) for i in batch], images)

    MEASURED.write(out, {"dreamsim": _mean(pool, to_sources)})


def vendi(out: Path, *, sample: Path, encoder: EncoderSettings) -> None:
    from vendi_score.vendi import score_dual

    features = encode(load_encoder(encoder), [image.picture for image in read_pool(sample)])
    MEASURED.write(out, {"vendi": float(score_dual(features.double().numpy()))})


def clip_t(out: Path, *, sample: Path, classes: Sequence[Category], clip: EncoderSettings) -> None:
    pool = read_pool(sample)
    if any(image.weight < 1 for image in pool):
        return MEASURED.write(out, {"clip_t": "its images mix two classes"})
    if not all(image.request.prompt for image in pool):
        return MEASURED.write(out, {"clip_t": "its images have no prompts"})
    model = Clip(clip)

    def to_prompts(batch: Sequence[PoolImage], images: list[Image.Image]) -> Tensor:
        # CLIP does not know a learnt word, so it is given the name that the word stands for.
        named = [with_class_names(image.request.prompt, classes) for image in batch]
        return model.similarity(images, named)

    MEASURED.write(out, {"clip_t": _mean(pool, to_prompts)})


def _accuracy(logits: Tensor, pool: Sequence[PoolImage]) -> dict[str, float | str]:
    """Against the target class, soft labels too."""
    targets = [image.request.target for image in pool]
    found = score(logits.numpy(), targets, ["mid"] * logits.shape[1]).metrics
    values = {f"gen_{name}": found[name] for name in ("top1", "top5")}
    return {name: "there are too few classes" if v is None else v for name, v in values.items()}


def published_expert(
    out: Path, *, sample: Path, classes: Sequence[Category], expert: EncoderSettings
) -> None:
    from benchmarks.quality.expert import Expert

    model, whole = Expert(expert, classes), read_pool(sample)
    measured: dict[str, float | str] = dict.fromkeys(
        ("gen_top1", "gen_top5"), f"{expert.model} knows none of the classes"
    )
    if pool := [image for image in whole if model.outputs[image.request.target] >= 0]:
        measured = _accuracy(
            torch.cat([model.logits(images) for _, images in _batches(pool)]), pool
        )
    MEASURED.write(out, measured | {"expert_coverage": 100 * len(pool) / len(whole)})


@torch.no_grad()
def own_expert(
    out: Path, *, sample: Path, learner: MethodRef, classifier: Path, scores: Path
) -> None:
    model, pool = load_learner(learner, classifier), read_pool(sample)
    logits = model.head.cpu()(model.features([image.picture for image in pool]))
    on_test = SCORES.read(scores).metrics["top1"]
    assert on_test is not None
    MEASURED.write(out, _accuracy(logits, pool) | {"expert_top1": on_test})


def probe_concepts(
    out: Path,
    *,
    method: MethodRef,
    train: ImageSet,
    generator: GeneratorSettings | None,
    base: Path | None,
    fitted: Path,
    birds: ImageSet,
) -> None:
    """Figure 2: how like a bird's concept is that of the bird alone, and of its habitat alone?"""
    measured: dict[str, float | str] = dict.fromkeys(
        ("subject", "background"), "it has no concepts"
    )
    if hasattr(resolve(method.target), "concept"):
        synthesizer: Any = build(method, train, generator, base)
        synthesizer.load(fitted, Sampling())
        drawn = [bird for bird in birds.pictures if isinstance(bird, Bird)]
        whole = torch.stack([synthesizer.concept(bird) for bird in drawn])
        for part in measured:
            alone = torch.stack([synthesizer.concept(bird.only(part)) for bird in drawn])
            measured[part] = torch.cosine_similarity(whole, alone).mean().item()
    MEASURED.write(out, measured)


def gather(
    out: Path, *, scores: Path | None, measures: Sequence[Path], left_out: Sequence[tuple[str, str]]
) -> None:
    """With the classifier's `scores`, if the suite has one. `left_out` are metrics and reasons."""
    found = SCORES.read(scores) if scores else Scores()
    results = [item for folder in measures for item in MEASURED.read(folder).items()]
    for metric, value in (*results, *left_out):
        found.metrics[metric] = None if isinstance(value, str) else value
        if isinstance(value, str):
            found.unavailable[metric] = value
    SCORES.write(out, found)
