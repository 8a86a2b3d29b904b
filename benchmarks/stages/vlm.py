"""Tunes the vision-language model on a seed's images. No test image reaches this stage."""

from pathlib import Path

from torch import Tensor

from benchmarks.stages import specs
from benchmarks.stages.classifier import mixture
from benchmarks.stages.outputs import LOSSES
from benchmarks.stages.vlm_model import VISION, Vlm, ask
from methods.data.augment import Augment
from methods.data.pixels import to_images
from methods.seeds import random_for, stable_seed
from methods.training import optimise
from methods.weights import save_weights


def tune_vlm(out: Path, spec: specs.TuneVlm) -> None:
    settings, seed, recipe = spec.settings, spec.seed, spec.settings.training
    vlm, data = Vlm(settings), mixture(spec.train, spec.pool, spec.mixing)
    vlm.model.activation_checkpointing_enable()
    vlm.model.train()
    augment = Augment(settings.augmentation, settings.size)

    def loss_at(step: int, rows: slice) -> Tensor:
        indices = data.batch(recipe.batch_size, seed, step)[rows]
        first = stable_seed(seed, "augment", step) + rows.start
        images = to_images(augment([data.pictures[i] for i in indices], first))
        # An answer is one letter, so one class is drawn from a soft label.
        labels = data.labels(indices).multinomial(1)[:, 0].tolist()
        rng = random_for(seed, "questions", step, rows.start)
        questions = [ask(label, spec.train.classes, settings.choices, rng) for label in labels]
        answers = [q.answer_for(label) for q, label in zip(questions, labels, strict=True)]
        return vlm.loss(images, [question.text for question in questions], answers)

    steps = recipe.steps_for(len(spec.train))
    losses = optimise("vision encoder", vlm.vision, loss_at, recipe, steps=steps, seed=seed)
    LOSSES.write(out, losses)
    save_weights(vlm.vision, out / VISION)
