"""Lays a suite out as stages. Test images enter in one place: after a classifier has trained."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.classifier.settings import ClassifierSettings
from benchmarks.config.settings import Config
from benchmarks.datasets.dataset import Dataset, Exam
from benchmarks.datasets.outside_pool import OutsidePool, folder_for, read_outside_pool
from benchmarks.graph.reference import MethodRef
from benchmarks.graph.stages import Graph, Stage
from benchmarks.suites.catalogue import SUITES, Suite
from benchmarks.suites.more_real import more_real_pool
from benchmarks.suites.pools import STAGES, PoolPlan
from benchmarks.suites.settings import Group, Mixing, PoolSettings
from benchmarks.suites.splits import training_split
from benchmarks.suites.validation import Validation, left_out, validation_for
from methods import registry
from methods.data.images import ImageSet
from methods.entry import Entry
from methods.errors import InputError
from methods.settings import LearnerSettings

CLASSIFIER = "benchmarks.classifier.model:Classifier"


@dataclass(frozen=True, kw_only=True, eq=False)
class Trial:
    method: Entry
    backbone: str = ""
    rebalance: Entry | None = None
    seed: int
    train: ImageSet
    pool: Stage | None
    pool_settings: PoolSettings | None
    classifier: Stage | None = None
    """None where nothing is trained."""
    stages: tuple[Stage, ...] = ()
    """Those that the trial itself runs, in order. The last gives its scores."""
    unmeasured: Stage | None = None
    """Where its pool is measured too, the last stage before that."""

    @property
    def result(self) -> Stage:
        return self.stages[-1]

    @property
    def recorded(self) -> list[Stage]:
        """The stages whose outputs its record is made of."""
        return [stage for stage in (self.pool, self.classifier, self.result) if stage]


class _Trained(NamedTuple):
    classifier: Stage
    tested: Stage
    """The test images' features, as the last layer sees them."""
    views: Sequence[Stage]
    """The training images' features, for the re-balancers."""


class SeedPlan(PoolPlan):
    """The trials of one seed, all on the same split."""

    def __init__(
        self,
        graph: Graph,
        config: Config,
        dataset: Dataset,
        seed: int,
        protocol: Suite = SUITES["longtail"],
    ) -> None:
        train = graph.photos.checked(training_split(dataset.train, protocol, config, seed))
        self.validation: Validation | None = None
        if config.score_on == "validation":
            self.validation = validation_for(
                dataset, train, graph.photos, shifted=protocol.shifted, seed=seed
            )
            train = self.validation.train
        super().__init__(graph, config, dataset, train, seed)
        self.dataset, self.protocol = dataset, protocol

    @cached_property
    def _without_meta_classes(self) -> ImageSet:
        """Our classifier reads no names, so another meta-class must not train it again."""
        return replace(self.train, classes=tuple(replace(c, meta="") for c in self.train.classes))

    def held_out(self) -> Exam:
        """The images that it is scored on in place of the test."""
        if self.validation:
            return _ready(self.validation.exam, self.config, self.graph)
        if not len(spare := left_out(self.dataset.train, self.train)):
            raise InputError(
                "score_on=held-out needs a suite that leaves some training images out. Use "
                "score_on=validation."
            )
        return _ready(Exam(spare), self.config, self.graph)

    def bare(self, method: Entry, exam: Exam, point: PoolSettings | None = None) -> Trial:
        """A method's pool, if it has one, before anything is trained on it."""
        size = (point or self.config.pool_for(method)) if method.kind == "synthesizer" else None
        if size and not method.renders and method not in self._rendered:
            self.adopt(method, self._found_pool(method, exam))
        pool = self.pool(method, size) if size else None
        return Trial(method=method, seed=self.seed, train=self.train, pool=pool, pool_settings=size)

    def trials(
        self,
        method: Entry,
        backbone: str,
        rebalancers: Sequence[Entry],
        exam: Exam,
        point: PoolSettings | None = None,
    ) -> list[Trial]:
        """The method by itself, and then with each re-balancer. `point` is one of a sweep."""
        config, who = self.config, method.title
        bare = self.bare(method, exam, point)
        pool, size = bare.pool, bare.pool_settings
        data: dict[str, Any] = {"train": self.train, "pool": pool, "seed": self.seed}
        data["mixing"] = size.mixing if size else Mixing()
        groups = [config.longtail.group(count) for count in self.train.counts]
        trial_of = partial(replace, bare)
        if self.protocol.name == "vlm":
            tuned, asked = self._vlm(method, data, exam.images, groups)
            stages = (tuned, asked) if tuned else (asked,)
            return [trial_of(backbone=backbone, rebalance=None, classifier=tuned, stages=stages)]
        learner = MethodRef(CLASSIFIER, settings := config.backbones[backbone])
        if method.kind == "learner":  # it brings its own backbone
            learner = self.reference(method)
            assert isinstance(learner.settings, LearnerSettings)
            backbone = Path(learner.settings.backbone.model).name
        else:
            data["train"] = self._without_meta_classes
        if settings.frozen and method.kind != "learner":
            trained = self._frozen(method, settings, data, exam.images)
        else:
            trained = self._end_to_end(method, learner, data, exam.images)

        def trial(rebalance: Entry | None, *own: Stage) -> Trial:
            scores = self.add(
                "evaluation:evaluate",
                *(who, "score", 0),
                head=own[0],
                features=trained.tested,
                labels=exam.images.labels,
                groups=groups,
                backgrounds=exam.groups,
            )
            return trial_of(
                backbone=backbone,
                rebalance=rebalance,
                classifier=trained.classifier,
                stages=(*own, scores),
            )

        trials = [trial(None, trained.classifier, trained.tested)]
        for entry in rebalancers:
            head = self.add(
                "learning:rebalance",
                *(who, entry.title, 0.1),
                method=self.reference(entry),
                classifier=trained.classifier,
                features=trained.views,
                **data,
            )
            trials.append(trial(entry, head))
        return trials

    def _mixer(self, method: Entry | None = None) -> MethodRef:
        is_mixer = method and method.kind == "mixer"
        return self.reference(method if method and is_mixer else registry.method("vanilla"))

    def _found_pool(self, method: Entry, exam: Exam) -> OutsidePool:
        """That of another tool, or of `more-real`."""
        dataset, photos = self.dataset, self.graph.photos
        if method.folder:
            folder, gamma = folder_for(method.folder, self.seed), self.config.outside_pools.gamma
            return read_outside_pool(folder, gamma, dataset, self.train, exam.images, photos)
        counts = self.config.pool.counts(self.train.counts)
        return more_real_pool(dataset, self.train, exam.images, counts, photos, self.seed)

    def _vlm(
        self, method: Entry, data: dict[str, Any], test: ImageSet, groups: Sequence[Group]
    ) -> tuple[Stage | None, Stage]:
        who, settings, tuned = method.title, self.config.vlm, None
        if method.name != "zero-shot":
            tuned = self.add("vlm:tune_vlm", who, "tuning", 2, True, settings=settings, **data)
        given = {
            "settings": settings,
            "tuned": tuned,
            "test": test,
            "groups": groups,
            "seed": self.seed,
        }
        return tuned, self.add("vlm_evaluation:question_vlm", who, "questions", 1, **given)

    def _end_to_end(
        self, method: Entry, learner: MethodRef, data: dict[str, Any], test: ImageSet
    ) -> _Trained:
        who = method.title
        classifier = self.add(
            "learning:train",
            *(who, "classifier", 1, True),
            learner=learner,
            mixer=self._mixer(method),
            **data,
        )
        model = {"learner": learner, "classifier": classifier}
        tested = self.add("evaluation:test_features", who, "test", 0.2, test=test, **model)
        views = self.add(
            "learning:train_features",
            *(who, "features", 0.3),
            views=self.config.rebalance_views,
            **model,
            **{name: value for name, value in data.items() if name != "mixing"},
        )
        return _Trained(classifier, tested, [views])

    def _frozen(
        self,
        method: Entry,
        settings: ClassifierSettings,
        data: dict[str, Any],
        test: ImageSet,
    ) -> _Trained:
        who, pool = method.title, data["pool"]

        def views(whose: str, mixer: MethodRef, of_pool: Stage | None) -> Stage:
            return self.add(
                "frozen:encode_views",
                *(whose, "features", 0.5),
                encoder=settings.encoder,
                augmentation=settings.augmentation,
                mixer=mixer,
                train=data["train"],
                pool=of_pool,
                views=settings.views,
                seed=self.seed,
            )

        plain = views("Photos", self._mixer(), None)
        synthetic = [views(who, self._mixer(), pool)] if pool else []
        classifier = self.add(
            "frozen:train_frozen",
            *(who, "classifier", 0.1),
            settings=settings,
            views=[views(who, self._mixer(method), None), *synthetic],
            **data,
        )

        def for_last_layer(features: Stage) -> Stage:
            given = {"classifier": classifier, "features": features, "width": settings.mlp_width}
            return self.add("frozen:through_hidden", who, "features", 0, **given)

        raw = self.graph.add(
            f"{STAGES}.evaluation:encode_test",
            *("Test images · features", 0.5),
            encoder=settings.encoder,
            test=test,
        )
        tested, *seen = map(for_last_layer, (raw, plain, *synthetic))
        return _Trained(classifier, tested, seen)


def exam_for(dataset: Dataset, protocol: Suite, config: Config, graph: Graph) -> Exam:
    """The protocol's test, or the first few of each class where the profile caps it."""
    exam = dataset.shifted if protocol.shifted and dataset.shifted else Exam(dataset.test)
    return _ready(exam, config, graph)


def _ready(exam: Exam, config: Config, graph: Graph) -> Exam:
    exam = exam.capped(config.test_images_per_class)
    return Exam(graph.photos.checked(exam.images), exam.groups)
