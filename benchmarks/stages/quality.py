"""Each measure of a pool is one stage, and gives its metrics or why it cannot."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from benchmarks.miniature.drawing import Bird
from benchmarks.stages import specs
from benchmarks.stages.classifier_model import load_learner
from benchmarks.stages.generation import build_synthesizer
from benchmarks.stages.metrics import Predictions, Scores, score
from benchmarks.stages.outputs import COUNTS, MEASURED, SCORES
from methods.data.images import load
from methods.data.pools import PoolImage, iter_pool, read_pool, write_pool
from methods.encoders import Clip, load_encoder
from methods.learners import encode
from methods.loading import resolve
from methods.seeds import random_for
from methods.settings import Sampling
from methods.text.prompts import with_class_names
from methods.workspace import in_batches

SEEN_AT = 256


def sample_pool(out: Path, spec: specs.SamplePool) -> None:
    total = sum(COUNTS.read(spec.pool.folder)["synthetic"])
    drawn = random_for(spec.seed, "quality").choice(total, spec.images, replace=False)
    chosen, pool = set(drawn.tolist()), iter_pool(spec.pool.folder)
    write_pool(out, (image for index, image in enumerate(pool) if index in chosen))


def _batches(pool: Sequence[PoolImage]) -> Iterator[tuple[Sequence[PoolImage], list[Image.Image]]]:
    for rows in in_batches("measuring", len(pool), 64):
        batch = pool[rows.start : rows.stop]
        yield batch, [image.picture.open() for image in batch]


def _mean(pool: Sequence[PoolImage], of: Callable[[Sequence[PoolImage], Any], Tensor]) -> float:
    return torch.cat([of(*batch).float().cpu() for batch in _batches(pool)]).mean().item()


def dreamsim(out: Path, spec: specs.DreamSim) -> None:
    from benchmarks.stages.dreamsim import load_dreamsim

    pool, train = read_pool(spec.sample.folder), spec.train
    if any(image.request.source < 0 for image in pool):
        return MEASURED.write(out, {"dreamsim": "the images' sources are not known"})
    distances = load_dreamsim(spec.weights)

    def to_sources(batch: Sequence[PoolImage], images: list[Image.Image]) -> Tensor:
        return distances([load(train.pictures[i.request.source], SEEN_AT) for i in batch], images)

    MEASURED.write(out, {"dreamsim": _mean(pool, to_sources)})


def vendi(out: Path, spec: specs.Vendi) -> None:
    from vendi_score.vendi import score_dual

    pictures = [image.picture for image in read_pool(spec.sample.folder)]
    features = encode(load_encoder(spec.model), pictures)
    MEASURED.write(out, {"vendi": float(score_dual(features.double().numpy()))})


def clip_t(out: Path, spec: specs.ClipT) -> None:
    pool = read_pool(spec.sample.folder)
    if any(image.weight < 1 for image in pool):
        return MEASURED.write(out, {"clip_t": "its images mix two classes"})
    if not all(image.request.prompt for image in pool):
        return MEASURED.write(out, {"clip_t": "its images have no prompts"})
    model = Clip(spec.model)

    def to_prompts(batch: Sequence[PoolImage], images: list[Image.Image]) -> Tensor:
        # CLIP does not know a learnt word, so it is given the name that the word stands for.
        named = [with_class_names(image.request.prompt, spec.classes) for image in batch]
        return model.similarity(images, named)

    MEASURED.write(out, {"clip_t": _mean(pool, to_prompts)})


def _accuracy(logits: Tensor, pool: Sequence[PoolImage]) -> dict[str, float | str]:
    """An image counts as right if it shows its target class, even if its label is soft."""
    targets = [image.request.target for image in pool]
    found = score(Predictions.of_logits(logits.numpy(), targets, ["mid"] * logits.shape[1])).metrics
    values = {f"gen_{name}": found[name] for name in ("top1", "top5")}
    return {name: "there are too few classes" if v is None else v for name, v in values.items()}


def published_expert(out: Path, spec: specs.PublishedExpert) -> None:
    from benchmarks.stages.expert import Expert

    expert, whole = Expert(spec.model, spec.classes), read_pool(spec.sample.folder)
    reason = f"{spec.model.model} knows none of the classes"
    measured: dict[str, float | str] = {"gen_top1": reason, "gen_top5": reason}
    if pool := [image for image in whole if expert.outputs[image.request.target] >= 0]:
        logits = torch.cat([expert.logits(images) for _, images in _batches(pool)])
        measured = _accuracy(logits, pool)
    MEASURED.write(out, measured | {"expert_coverage": 100 * len(pool) / len(whole)})


@torch.no_grad()
def trained_expert(out: Path, spec: specs.TrainedExpert) -> None:
    model, pool = load_learner(spec.learner, spec.classifier), read_pool(spec.sample.folder)
    logits = model.head.cpu()(model.features([image.picture for image in pool]))
    on_test = SCORES.read(spec.scores.folder).metrics["top1"]
    assert on_test is not None
    MEASURED.write(out, _accuracy(logits, pool) | {"expert_top1": on_test})


def probe_concepts(out: Path, spec: specs.ProbeConcepts) -> None:
    reason = "it has no concepts"
    measured: dict[str, float | str] = {"subject": reason, "background": reason}
    if hasattr(resolve(spec.method.target), "concept"):
        synthesizer: Any = build_synthesizer(spec, spec.train)
        synthesizer.load(spec.fitted.folder, Sampling())
        drawn = [bird for bird in spec.birds.pictures if isinstance(bird, Bird)]
        whole = torch.stack([synthesizer.concept(bird) for bird in drawn])
        for part in measured:
            alone = torch.stack([synthesizer.concept(bird.only(part)) for bird in drawn])
            measured[part] = torch.cosine_similarity(whole, alone).mean().item()
    MEASURED.write(out, measured)


def gather(out: Path, spec: specs.Gather) -> None:
    scores = SCORES.read(spec.scores.folder) if spec.scores else Scores()
    results = [item for measure in spec.measures for item in MEASURED.read(measure.folder).items()]
    for metric, value in (*results, *spec.unavailable.items()):
        scores.metrics[metric] = None if isinstance(value, str) else value
        if isinstance(value, str):
            scores.unavailable[metric] = value
    SCORES.write(out, scores)
