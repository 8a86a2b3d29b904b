"""Lays a suite out as stages. Test images enter in one place: after a classifier has trained."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.config.settings import Config
from benchmarks.datasets.dataset import Dataset
from benchmarks.graph.reference import MethodRef
from benchmarks.graph.stages import Graph, Stage
from benchmarks.suites.longtail import cut_tail
from benchmarks.suites.pools import PoolPlan
from methods import registry
from methods.data.images import ImageSet
from methods.entry import Entry
from methods.settings import LearnerSettings

CLASSIFIER = "benchmarks.classifier.model:Classifier"


@dataclass(frozen=True, kw_only=True, eq=False)
class Trial:
    method: Entry
    backbone: str
    rebalance: Entry | None
    seed: int
    train: ImageSet
    pool: Stage | None
    classifier: Stage
    stages: tuple[Stage, ...]
    """Those that the trial itself runs, in order. The last gives its scores."""

    @property
    def result(self) -> Stage:
        return self.stages[-1]

    @property
    def title(self) -> str:
        return self.method.title + (f" + {self.rebalance.title}" if self.rebalance else "")


class SeedPlan(PoolPlan):
    """The trials of one seed, all on the same split."""

    def __init__(self, graph: Graph, config: Config, dataset: Dataset, seed: int) -> None:
        train = cut_tail(dataset.train, config.longtail.imbalance, seed)
        super().__init__(graph, config, dataset, train, seed)

    def trials(
        self, method: Entry, backbone: str, rebalancers: Sequence[Entry], test: ImageSet
    ) -> list[Trial]:
        """The method by itself, and then with each re-balancer."""
        config, who = self.config, method.title
        pool = self.pool(method) if method.kind == "synthesizer" else None
        fraction = config.pool.synthetic_fraction if pool else 0.0
        data = {"train": self.train, "pool": pool, "synthetic_fraction": fraction}
        learner = MethodRef(CLASSIFIER, config.backbones[backbone])
        if method.kind == "learner":  # it brings its own backbone
            learner = self.reference(method)
            assert isinstance(learner.settings, LearnerSettings)
            backbone = Path(learner.settings.backbone.model).name
        classifier = self.add(
            "learning:train",
            *(who, "classifier", 1, True),
            learner=learner,
            mixer=self.reference(method if method.kind == "mixer" else registry.method("vanilla")),
            seed=self.seed,
            **data,
        )
        tested = self.add(
            "evaluation:test_features",
            *(who, "test", 0.2),
            learner=learner,
            classifier=classifier,
            test=test,
        )

        def trial(rebalance: Entry | None, head: Stage, *own: Stage) -> Trial:
            scores = self.add(
                "evaluation:evaluate",
                *(who, "score", 0),
                head=head,
                features=tested,
                labels=test.labels,
                groups=[config.longtail.group(count) for count in self.train.counts],
            )
            return Trial(
                method=method,
                backbone=backbone,
                rebalance=rebalance,
                seed=self.seed,
                train=self.train,
                pool=pool,
                classifier=classifier,
                stages=(head, *own, scores),
            )

        trials = [trial(None, classifier, tested)]
        for entry in rebalancers:
            features = self.add(
                "learning:train_features",
                *(who, "features", 0.3),
                learner=learner,
                classifier=classifier,
                train=self.train,
                pool=pool,
                views=config.rebalance_views,
                seed=self.seed,
            )
            head = self.add(
                "learning:rebalance",
                *(who, entry.title, 0.1),
                method=self.reference(entry),
                classifier=classifier,
                features=features,
                seed=self.seed,
                **data,
            )
            trials.append(trial(entry, head))
        return trials


def held_out(dataset: Dataset, config: Config) -> ImageSet:
    """The test split, or the first few of each class where the profile caps it."""
    test, cap = dataset.test, config.test_images_per_class
    return test.subset(sorted(i for members in test.members for i in members[:cap]))
