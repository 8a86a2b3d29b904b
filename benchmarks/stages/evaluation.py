"""The only stages that see the test split. Nothing that trains depends on them."""

from collections.abc import Sequence
from pathlib import Path

import torch

from benchmarks.classifier.files import load_features, load_head, load_learner, save_features
from benchmarks.classifier.metrics import score
from benchmarks.graph.reference import MethodRef
from benchmarks.stages.outputs import SCORES
from benchmarks.suites.settings import Group
from methods.data.images import ImageSet
from methods.encoders import load_encoder
from methods.learners import encode
from methods.settings import EncoderSettings


def test_features(out: Path, *, learner: MethodRef, classifier: Path, test: ImageSet) -> None:
    save_features(load_learner(learner, classifier).features(test.pictures), out)


def encode_test(out: Path, *, encoder: EncoderSettings, test: ImageSet) -> None:
    """A frozen backbone's features, which serve every method and seed."""
    save_features(encode(load_encoder(encoder), test.pictures), out)


def evaluate(
    out: Path,
    *,
    head: Path,
    features: Path,
    labels: Sequence[int],
    groups: Sequence[Group],
    backgrounds: Sequence[int],
) -> None:
    layer = load_head(head).cpu()
    with torch.no_grad():
        logits = layer(load_features([features])).numpy()
    SCORES.write(out, score(logits, labels, groups, backgrounds))
