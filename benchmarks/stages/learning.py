"""Training the classifier, and re-balancing it. No test image reaches these stages."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from benchmarks.classifier.model import Classifier, load_head, save_head
from benchmarks.classifier.settings import ClassifierSettings
from benchmarks.files import write_json
from benchmarks.graph.reference import MethodRef
from methods.data.images import ImageSet
from methods.data.mixture import Mixture
from methods.data.pools import read_pool
from methods.seeds import stable_seed

FEATURES = "features.safetensors"


def _mixture(train: ImageSet, pool: Path | None, synthetic_fraction: float = 0.0) -> Mixture:
    return Mixture(train, read_pool(pool) if pool else (), synthetic_fraction)


def train(
    out: Path,
    *,
    settings: ClassifierSettings,
    mixer: MethodRef,
    train: ImageSet,
    pool: Path | None,
    synthetic_fraction: float,
    seed: int,
) -> None:
    torch.manual_seed(stable_seed(seed, "classifier weights"))
    classifier = Classifier(settings, len(train.classes))
    losses = classifier.fit(_mixture(train, pool, synthetic_fraction), mixer.build(), seed)
    classifier.save(out)
    write_json(out / "losses.json", losses)


def train_features(
    out: Path,
    *,
    settings: ClassifierSettings,
    classifier: Path,
    train: ImageSet,
    pool: Path | None,
    views: int,
    seed: int,
) -> None:
    """The frozen backbone runs once here, for all re-balancers."""
    learner, pictures = Classifier.load(settings, classifier), _mixture(train, pool).pictures
    features = [learner.features(pictures, stable_seed(seed, "view", i)) for i in range(views)]
    save_file({"features": torch.stack(features)}, out / FEATURES)


def rebalance(
    out: Path,
    *,
    method: MethodRef,
    classifier: Path,
    features: Path,
    train: ImageSet,
    pool: Path | None,
    synthetic_fraction: float,
    seed: int,
) -> None:
    data = _mixture(train, pool, synthetic_fraction)
    stored = load_file(features / FEATURES)["features"]
    save_head(method.build().fit(load_head(classifier), stored, data, seed), out)
