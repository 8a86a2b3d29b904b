"""The only stages that see the test split. Nothing that trains depends on them."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from benchmarks.classifier.metrics import score
from benchmarks.classifier.model import Classifier, load_head
from benchmarks.classifier.settings import ClassifierSettings
from benchmarks.files import write_json
from benchmarks.suites.settings import Group
from methods.data.images import ImageSet

FEATURES = "test.safetensors"


def test_features(
    out: Path, *, settings: ClassifierSettings, classifier: Path, test: ImageSet
) -> None:
    features = Classifier.load(settings, classifier).features(test.pictures)
    save_file({"features": features}, out / FEATURES)


def evaluate(
    out: Path, *, head: Path, features: Path, labels: Sequence[int], groups: Sequence[Group]
) -> None:
    with torch.no_grad():
        logits = load_head(head).cpu()(load_file(features / FEATURES)["features"])
    write_json(out / "scores.json", score(logits.numpy(), labels, groups).model_dump())
