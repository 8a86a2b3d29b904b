"""The only stages that see the test split. Nothing that trains depends on them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks.stages import specs
from benchmarks.stages.classifier_model import load_features, load_head, load_learner, save_features
from benchmarks.stages.metrics import Predictions, score
from benchmarks.stages.outputs import SCORES
from methods.encoders import load_encoder
from methods.learners import encode
from methods.seeds import random_for
from methods.weights import load_weights
from methods.workspace import in_batches


def test_features(out: Path, spec: specs.TestFeatures) -> None:
    save_features(load_learner(spec.learner, spec.classifier).features(spec.test.pictures), out)


def encode_test(out: Path, spec: specs.EncodeTest) -> None:
    save_features(encode(load_encoder(spec.encoder), spec.test.pictures), out)


def evaluate(out: Path, spec: specs.Evaluate) -> None:
    layer = load_head(spec.head).cpu()
    with torch.no_grad():
        logits = layer(load_features(spec.features)).numpy()
    predictions = Predictions.of_logits(logits, spec.labels, spec.class_groups)
    predictions = replace(predictions, image_groups=spec.image_groups, group_names=spec.group_names)
    SCORES.write(out, score(predictions))


def question_vlm(out: Path, spec: specs.QuestionVlm) -> None:
    # It is slow to import.
    from benchmarks.stages.vlm_model import UNREADABLE, VISION, Vlm, ask, whole_image

    settings, test, guesses = spec.settings, spec.test, []
    assert settings.model
    vlm = Vlm(settings)
    if spec.tuned:
        load_weights(vlm.vision, spec.tuned.folder / VISION)
    for batch in in_batches("questions", len(test), settings.model.batch_size):
        # A seed's questions are the same for every method.
        rngs = {i: random_for(spec.seed, "question", i) for i in batch}
        questions = [ask(test.labels[i], test.classes, settings.choices, rngs[i]) for i in batch]
        images = [whole_image(test.pictures[i], settings.size) for i in batch]
        replies = vlm.reply(images, [question.text for question in questions])
        guesses += [q.read(reply) for q, reply in zip(questions, replies, strict=True)]
    scores = score(Predictions(np.array(guesses), np.array(test.labels), spec.class_groups))
    scores.metrics["unreadable"] = 100 * guesses.count(UNREADABLE) / len(guesses)
    SCORES.write(out, scores)
