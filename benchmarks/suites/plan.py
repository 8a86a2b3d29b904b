"""Lays a suite out as stages. Test images enter in one place: after a classifier has trained."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.config.load import Config
from benchmarks.datasets.dataset import Dataset
from benchmarks.graph.reference import MethodRef
from benchmarks.graph.stages import Graph, Stage
from benchmarks.suites.longtail import cut_tail
from methods import registry
from methods.data.images import ImageSet
from methods.registry import Entry
from methods.settings import SynthesizerSettings

STAGES = "benchmarks.stages"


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


class SeedPlan:
    """The stages of one seed, all on the same split."""

    def __init__(self, graph: Graph, config: Config, dataset: Dataset, seed: int) -> None:
        self.graph, self.config, self.seed = graph, config, seed
        self.scenes = dataset.scenes
        self.train = cut_tail(dataset.train, config.longtail.imbalance, seed)

    def _add(
        self, function: str, who: str, what: str, effort: float, /, **arguments: object
    ) -> Stage:
        label = f"{who} · {what} · seed {self.seed}"
        return self.graph.add(f"{STAGES}.{function}", label, effort, **arguments)

    def _reference(self, entry: Entry) -> MethodRef:
        return MethodRef(entry.target, self.config.of(entry))

    def requests(self, shuffle_sources: bool = False) -> Stage:
        pool = self.config.pool
        return self._add(
            "requests:plan_requests",
            *("Pool", "prompts", 0),
            train=self.train,
            counts=[pool.count(real) for real in self.train.counts],
            scenes=self.scenes,
            meta_class_rate=pool.meta_class_rate,
            shuffle_sources=shuffle_sources,
            seed=self.seed,
        )

    def shards(self, method: Entry, requests: Stage) -> list[Stage]:
        """The stages that render `requests`, each a run of them."""
        config, generative = self.config, method.uses_generator
        settings = config.of(method)
        assert isinstance(settings, SynthesizerSettings)
        base = None
        if generative and config.tuning:
            base = self._add(
                "generation:tune",
                *("Generator", "tune", 4),
                train=self.train,
                generator=config.generator,
                recipe=config.tuning,
                seed=self.seed,
            )
        generator = config.generator if generative else None
        shared = {"train": self.train, "generator": generator, "base": base}
        fitted = self._add(
            "generation:fit",
            *(method.title, "fit", 3 * generative),
            method=MethodRef(method.target, settings.for_fitting()),
            seed=self.seed,
            **shared,
        )
        total = sum(map(config.pool.count, self.train.counts))
        count = math.ceil(total / config.pool.shard_size)
        return [
            self._add(
                "generation:render",
                *(method.title, f"render {shard + 1}/{count}", 2 * generative / count),
                method=self._reference(method),
                fitted=fitted,
                sampling=config.sampling if generative else None,
                requests=requests,
                span=(total * shard // count, total * (shard + 1) // count),
                **shared,
            )
            for shard in range(count)
        ]

    def _pool(self, method: Entry) -> Stage:
        return self._add(
            "generation:select",
            *(method.title, "filter", 0),
            method=self._reference(method),
            train=self.train,
            shards=self.shards(method, self.requests()),
        )

    def trials(
        self, method: Entry, backbone: str, rebalancers: Sequence[Entry], test: ImageSet
    ) -> list[Trial]:
        """The method by itself, and then with each re-balancer."""
        config, who = self.config, method.title
        pool = self._pool(method) if method.kind == "synthesizer" else None
        fraction = config.pool.synthetic_fraction if pool else 0.0
        data = {"train": self.train, "pool": pool, "synthetic_fraction": fraction}
        learner = config.backbones[backbone]
        classifier = self._add(
            "learning:train",
            *(who, "classifier", 1.5),
            settings=learner,
            mixer=self._reference(registry.method("vanilla") if pool else method),
            seed=self.seed,
            **data,
        )
        tested = self._add(
            "evaluation:test_features",
            *(who, "test", 0.2),
            settings=learner,
            classifier=classifier,
            test=test,
        )

        def trial(rebalance: Entry | None, head: Stage, *own: Stage) -> Trial:
            scores = self._add(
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
            features = self._add(
                "learning:train_features",
                *(who, "features", 0.3),
                settings=learner,
                classifier=classifier,
                train=self.train,
                pool=pool,
                views=config.rebalance_views,
                seed=self.seed,
            )
            head = self._add(
                "learning:rebalance",
                *(who, entry.title, 0.1),
                method=self._reference(entry),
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
