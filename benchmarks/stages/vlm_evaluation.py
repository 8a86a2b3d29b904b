"""Asks the vision-language model about each test image."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.classifier.metrics import score_guesses
from benchmarks.stages.outputs import SCORES
from benchmarks.stages.vlm import VISION
from benchmarks.suites.settings import Group
from benchmarks.vlm.model import Vlm
from benchmarks.vlm.questions import UNREADABLE, ask
from benchmarks.vlm.settings import VlmSettings
from methods.data.images import ImageSet, load_square
from methods.seeds import random_for
from methods.weights import load_weights
from methods.workspace import in_batches


def question_vlm(
    out: Path,
    *,
    settings: VlmSettings,
    tuned: Path | None,
    test: ImageSet,
    groups: Sequence[Group],
    seed: int,
) -> None:
    """A seed's questions are the same for every method."""
    assert settings.model
    vlm, guesses = Vlm(settings), []
    if tuned:
        load_weights(vlm.vision, tuned / VISION)
    for batch in in_batches("questions", len(test), settings.model.batch_size):
        questions = [
            ask(test.labels[i], test.classes, settings.choices, random_for(seed, "question", i))
            for i in batch
        ]
        images = [load_square(test.pictures[i], settings.size) for i in batch]
        replies = vlm.reply(images, [question.text for question in questions])
        guesses += [q.read(reply) for q, reply in zip(questions, replies, strict=True)]
    scores = score_guesses(np.array(guesses), test.labels, groups)
    scores.metrics["unreadable"] = 100 * guesses.count(UNREADABLE) / len(guesses)
    SCORES.write(out, scores)
