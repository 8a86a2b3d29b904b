"""The only stages that see the test split. Nothing that trains depends on them."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from benchmarks.classifier.files import load_head, load_learner
from benchmarks.classifier.metrics import score
from benchmarks.files import write_json
from benchmarks.graph.reference import MethodRef
from benchmarks.suites.settings import Group
from methods.data.images import ImageSet

FEATURES = "test.safetensors"


def test_features(out: Path, *, learner: MethodRef, classifier: Path, test: ImageSet) -> None:
    features = load_learner(learner, classifier).features(test.pictures)
    save_file({"features": features}, out / FEATURES)


def evaluate(
    out: Path, *, head: Path, features: Path, labels: Sequence[int], groups: Sequence[Group]
) -> None:
    with torch.no_grad():
        logits = load_head(head).cpu()(load_file(features / FEATURES)["features"])
    write_json(out / "scores.json", score(logits.numpy(), labels, groups).model_dump())
