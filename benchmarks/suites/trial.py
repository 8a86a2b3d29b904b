"""Lays out one trial as stages. Start reading at `lay_out_trial`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from benchmarks.datasets.dataset import Dataset, TestSet
from benchmarks.datasets.outside_pool import folder_for, read_outside_pool
from benchmarks.datasets.validation import Validation, left_out, more_real_pool, validation_for
from benchmarks.engine.graph import Graph, Stage
from benchmarks.engine.spec import MethodRef
from benchmarks.stages import specs
from benchmarks.stages.metrics import ClassGroup
from benchmarks.stages.model_settings import ClassifierSettings
from benchmarks.suites.pools import PoolPlan
from benchmarks.suites.settings import Config, PoolSettings
from methods.data.images import ImageSet
from methods.entry import ZERO_SHOT, Entry
from methods.errors import InputError
from methods.settings import EncoderSettings

if TYPE_CHECKING:
    from benchmarks.suites.suite import Protocol

CLASSIFIER = "benchmarks.stages.classifier_model:Classifier"


class TrialSpec(NamedTuple):
    """What tells apart the trials of one seed."""

    method: Entry
    backbone: str = ""
    rebalancer: Entry | None = None
    pool: PoolSettings | None = None
    """None for a method that makes no images."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Trial:
    """One method on one seed's split, with the stages that its record is made of."""

    method: Entry
    seed: int
    train: ImageSet
    pool: Stage | None
    pool_settings: PoolSettings | None
    backbone: str = ""
    rebalance: Entry | None = None
    classifier: Stage | None = None
    scores: Stage | None = None
    measures: Stage | None = None
    """Where the pool is measured too, the stage that adds those measures to the scores."""

    @property
    def mixing(self) -> specs.Mixing:
        return self.pool_settings.mixing if self.pool_settings else specs.Mixing()

    @property
    def result(self) -> Stage:
        result = self.measures or self.scores
        assert result
        return result

    @property
    def recorded(self) -> list[Stage]:
        return [stage for stage in (self.result, self.pool, self.classifier) if stage]


class SeedPlan(PoolPlan):
    """One seed's split and test set, which all of its trials share."""

    def __init__(
        self, graph: Graph, config: Config, dataset: Dataset, protocol: Protocol[Any], seed: int
    ) -> None:
        self.fold = dataset.for_seed(seed)
        """The dataset as this seed has it, which matters where the test rotates."""
        train = protocol.split(self.fold.train, protocol.settings(config), seed)
        known = set(range(len(dataset.train.classes)))
        if not (isinstance(train, ImageSet) and len(train) and known.issuperset(train.labels)):
            raise InputError(
                f"{protocol.name}'s split must return images of the dataset's classes."
            )
        train = graph.photos.checked(train)
        self.validation: Validation | None = None
        if config.score_on == "validation":
            provided = protocol.validation_set(dataset)
            self.validation = validation_for(dataset, train, provided, graph.photos, seed)
            train = self.validation.train
        super().__init__(graph, config, dataset, train, seed)
        self.protocol = protocol

    @cached_property
    def test(self) -> TestSet:
        """The images that it is scored on, which `score_on` chooses."""
        if self.validation:
            test = self.validation.test_set
        elif self.config.score_on == "test":
            test = self.protocol.test_set(self.fold)
        elif not len((test := TestSet(left_out(self.dataset.train, self.train))).images):
            raise InputError(
                "score_on=held-out needs a suite that leaves some training images out. Use "
                "score_on=validation."
            )
        test = test.capped(self.config.test_images_per_class)
        return replace(test, images=self.graph.photos.checked(test.images))

    @cached_property
    def class_groups(self) -> list[ClassGroup]:
        return self.config.longtail.groups(self.train.counts)

    @cached_property
    def without_meta_classes(self) -> ImageSet:
        """Our classifier reads no names, so a change of meta-class must not train it again."""
        return replace(self.train, classes=tuple(replace(c, meta="") for c in self.train.classes))

    def trial_of_pool(self, method: Entry, size: PoolSettings | None) -> Trial:
        """A trial as far as its pool. A method that makes no images has no `size`."""
        pool = self.pool(method.lead, size) if size else None
        return Trial(method=method, seed=self.seed, train=self.train, pool=pool, pool_settings=size)

    def _make_shards(self, method: Entry) -> list[Stage]:
        if method.renders:
            return super()._make_shards(method)
        dataset, train, test, photos = self.fold, self.train, self.test.images, self.graph.photos
        if method.folder:
            folder, gamma = folder_for(method.folder, self.seed), self.config.outside_pools.gamma
            return self.adopt(
                method, read_outside_pool(folder, gamma, dataset, train, test, photos)
            )
        counts = self.config.pool.counts(train.counts)
        return self.adopt(method, more_real_pool(dataset, train, test, counts, photos, self.seed))


class _Trained(NamedTuple):
    classifier: Stage
    train_features: Sequence[Stage]
    test_features: Stage
    """Both kinds of features are as the last layer sees them."""


def lay_out_trial(plan: SeedPlan, spec: TrialSpec) -> Trial:
    """The paper's protocol, for one method on one seed's split. Nothing is run yet."""
    method, backbone, rebalancer, pool_settings = spec
    who, settings = method.title, plan.config.backbones[backbone]

    # 1. A synthesizer is fitted to the split, renders its pool, and filters it.
    trial = plan.trial_of_pool(method, pool_settings)

    # 2. The classifier trains on the split and the pool. A learner brings its own classifier.
    data = specs.TrainingData(train=plan.without_meta_classes, pool=trial.pool, seed=plan.seed)
    if method.name == ZERO_SHOT:
        trained = _name_classes(plan, method, settings)
    elif entry := method.learner:
        data["train"], learner = (
            plan.train,
            MethodRef(entry.target, plan.config.learner(entry, backbone)),
        )
        if not entry.needs_clip:
            backbone = Path(specs.learner_settings(learner).backbone.model).name
        trained = _train_end_to_end(plan, trial, data, learner)
    elif settings.frozen:
        trained = _train_head_only(plan, trial, data, settings)
    else:
        trained = _train_end_to_end(plan, trial, data, MethodRef(CLASSIFIER, settings))

    # 3. A re-balancer replaces the last layer, from the features of the training images.
    head = trained.classifier
    if rebalancer:
        rebalancing = specs.Rebalance(
            **data,
            method=plan.reference(rebalancer),
            classifier=trained.classifier,
            features=trained.train_features,
            mixing=trial.mixing,
        )
        head = plan.add(rebalancing, who, rebalancer.title)

    # 4. The last layer is scored on the features of the test images, which nothing has learnt from.
    scoring = specs.Evaluate(
        head=head,
        features=trained.test_features,
        labels=plan.test.images.labels,
        class_groups=plan.class_groups,
        image_groups=plan.test.groups,
        group_names=plan.test.group_names,
    )
    scores = plan.add(scoring, who, "score")
    return replace(
        trial, backbone=backbone, rebalance=rebalancer, classifier=trained.classifier, scores=scores
    )


def _rules_of(plan: SeedPlan, method: Entry, *hooks: str) -> list[MethodRef]:
    """The method's training rules or, with `hooks`, only those that change one of these."""
    rules = (rule for rule in method.rules if not hooks or rule.hooks.intersection(hooks))
    return list(map(plan.reference, rules))


def _encode_test(plan: SeedPlan, encoder: EncoderSettings) -> Stage:
    spec = specs.EncodeTest(encoder=encoder, test=plan.test.images)
    return plan.graph.add(spec, "Test images · features")


def _name_classes(plan: SeedPlan, method: Entry, settings: ClassifierSettings) -> _Trained:
    assert settings.clip
    prompt = dict(plan.config.of(method))["prompt"]
    spec = specs.NameClasses(encoder=settings.clip, classes=plan.train.classes, prompt=prompt)
    return _Trained(
        plan.graph.add(spec, f"{method.title} · names"), [], _encode_test(plan, settings.clip)
    )


def _train_end_to_end(
    plan: SeedPlan, trial: Trial, data: specs.TrainingData, learner: MethodRef
) -> _Trained:
    who, views = trial.method.title, plan.config.rebalance_views
    rules = _rules_of(plan, trial.method)
    training = specs.Train(**data, learner=learner, rules=rules, mixing=trial.mixing)
    classifier = plan.add(training, who, "classifier")
    of_train = specs.TrainFeatures(**data, learner=learner, classifier=classifier, views=views)
    of_test = specs.TestFeatures(learner=learner, classifier=classifier, test=plan.test.images)
    return _Trained(
        classifier, [plan.add(of_train, who, "features")], plan.add(of_test, who, "test")
    )


def _train_head_only(
    plan: SeedPlan, trial: Trial, data: specs.TrainingData, settings: ClassifierSettings
) -> _Trained:
    """The frozen backbone encodes each set of images once, for every trial that uses it."""
    who = trial.method.title

    def encode(owner: str, rules: Sequence[MethodRef], pool: Stage | None) -> Stage:
        spec = specs.EncodeViews(
            train=data["train"],
            pool=pool,
            seed=plan.seed,
            encoder=settings.encoder,
            augmentation=settings.augmentation,
            rules=rules,
            views=settings.views,
        )
        return plan.add(spec, owner, "features")

    of_pixels = _rules_of(plan, trial.method, "augment", "mix")
    pools = [trial.pool] if trial.pool else []
    plain = [encode("Photos", [], None), *(encode(who, [], pool) for pool in pools)]
    training = specs.TrainFrozen(
        **data,
        settings=settings,
        views=[encode(who, of_pixels, pool) for pool in (None, *pools)],
        mixing=trial.mixing,
        rules=_rules_of(plan, trial.method, "draw", "loss"),
    )
    classifier = plan.add(training, who, "classifier")

    def for_last_layer(features: Stage) -> Stage:
        spec = specs.ThroughHidden(
            classifier=classifier, features=features, width=settings.mlp_width
        )
        return plan.add(spec, who, "features")

    test = _encode_test(plan, settings.encoder)
    return _Trained(classifier, list(map(for_last_layer, plain)), for_last_layer(test))
