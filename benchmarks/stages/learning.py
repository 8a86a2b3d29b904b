"""Training the classifier, and re-balancing it. No test image reaches these stages."""

from collections.abc import Sequence
from pathlib import Path

import torch

from benchmarks.classifier.files import (
    load_features,
    load_head,
    load_learner,
    save_features,
    save_head,
)
from benchmarks.graph.reference import MethodRef
from benchmarks.stages.outputs import LOSSES
from benchmarks.suites.settings import Mixing
from methods.data.images import ImageSet
from methods.data.mixture import Mixture
from methods.data.pools import iter_pool
from methods.learners import view_features
from methods.seeds import stable_seed


def mixture(train: ImageSet, pool: Path | None, mixing: Mixing | None = None) -> Mixture:
    return Mixture(train, iter_pool(pool) if pool else (), **dict(mixing or Mixing()))


def train(
    out: Path,
    *,
    learner: MethodRef,
    mixer: MethodRef,
    train: ImageSet,
    pool: Path | None,
    mixing: Mixing,
    seed: int,
) -> None:
    torch.manual_seed(stable_seed(seed, "classifier weights"))
    classifier = learner.build(len(train.classes))
    losses = classifier.fit(mixture(train, pool, mixing), mixer.build(), seed)
    classifier.save(out)
    save_head(classifier.head, out)
    LOSSES.write(out, losses)


def train_features(
    out: Path,
    *,
    learner: MethodRef,
    classifier: Path,
    train: ImageSet,
    pool: Path | None,
    views: int,
    seed: int,
) -> None:
    """The frozen backbone runs once here, for all re-balancers."""
    features = view_features(load_learner(learner, classifier), mixture(train, pool), views, seed)
    save_features(features, out)


def rebalance(
    out: Path,
    *,
    method: MethodRef,
    classifier: Path,
    features: Sequence[Path],
    train: ImageSet,
    pool: Path | None,
    mixing: Mixing,
    seed: int,
) -> None:
    data = mixture(train, pool, mixing)
    stored = load_features(features)
    save_head(method.build().fit(load_head(classifier), stored, data, seed), out)
