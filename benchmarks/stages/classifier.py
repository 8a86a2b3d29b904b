"""Training the classifier, and re-balancing it. No test image reaches these stages."""

from collections.abc import Sequence
from pathlib import Path

import torch

from benchmarks.engine.spec import MethodRef, Output
from benchmarks.stages import specs
from benchmarks.stages.classifier_model import (
    load_features,
    load_head,
    load_learner,
    save_features,
    save_head,
)
from benchmarks.stages.outputs import LOSSES
from methods.data.images import ImageSet
from methods.data.mixture import Mixture
from methods.data.pools import iter_pool
from methods.learners import view_features
from methods.rules import Rules
from methods.seeds import stable_seed


def mixture(train: ImageSet, pool: Output | None, mixing: specs.Mixing | None = None) -> Mixture:
    return Mixture(train, iter_pool(pool.folder) if pool else (), **dict(mixing or specs.Mixing()))


def build_rules(references: Sequence[MethodRef]) -> Rules:
    return Rules([reference.build() for reference in references])


def train(out: Path, spec: specs.Train) -> None:
    torch.manual_seed(stable_seed(spec.seed, "classifier weights"))
    classifier = spec.learner.build(len(spec.train.classes))
    data = mixture(spec.train, spec.pool, spec.mixing)
    losses = classifier.fit(data, build_rules(spec.rules), spec.seed)
    classifier.save(out)
    save_head(classifier.head, out)
    LOSSES.write(out, losses)


def train_features(out: Path, spec: specs.TrainFeatures) -> None:
    model, data = load_learner(spec.learner, spec.classifier), mixture(spec.train, spec.pool)
    save_features(view_features(model, data, spec.views, spec.seed), out)


def rebalance(out: Path, spec: specs.Rebalance) -> None:
    data = mixture(spec.train, spec.pool, spec.mixing)
    stored = load_features(*spec.features)
    save_head(spec.method.build().fit(load_head(spec.classifier), stored, data, spec.seed), out)
