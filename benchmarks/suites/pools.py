"""Lays out the stages from training images to a method's pool."""

import math
import sys
from collections.abc import Sequence
from functools import cached_property, partial

from benchmarks.datasets.dataset import Dataset
from benchmarks.datasets.outside_pool import OutsidePool
from benchmarks.engine.graph import Graph, Stage
from benchmarks.engine.spec import MethodRef, StageSpec
from benchmarks.stages import specs
from benchmarks.suites.settings import MOST_IMAGES, MOST_SHARDS, Config, PoolSettings
from methods.data.images import ImageSet
from methods.entry import Entry
from methods.errors import InputError
from methods.seeds import random_for
from methods.settings import TextModelSettings
from methods.text.prompt_file import read_prompts
from methods.text.prompts import PLACE, photo_of
from methods.text.settings import Endpoint

CAPTION_SHARD = 4096
PROMPT_SHARD = 256
"""Classes in one stage of writing prompts, which is enough to fill a language model's batches."""


def spans(total: int, size: int) -> list[tuple[int, int]]:
    """The starts and stops of even runs of at most `size`."""
    count = math.ceil(total / size)
    return [(total * i // count, total * (i + 1) // count) for i in range(count)]


def _refuse_too_large(images: int, shard_size: int) -> None:
    if images > MOST_IMAGES:
        raise InputError(
            f"A pool of {images:,} images is over the limit of {MOST_IMAGES:,}. Lower "
            "pool.multiplier or pool.floor."
        )
    if images > MOST_SHARDS * shard_size:
        raise InputError(
            f"A pool of {images:,} images would take over the limit of {MOST_SHARDS:,} shards. "
            f"Raise pool.shard_size to {math.ceil(images / MOST_SHARDS):,} or more."
        )


class PoolPlan:
    """The pools of one seed. `train` is the part of the dataset that it may learn from."""

    def __init__(
        self, graph: Graph, config: Config, dataset: Dataset, train: ImageSet, seed: int
    ) -> None:
        self.graph, self.config, self.dataset = graph, config, dataset
        self.train, self.seed = train, seed
        self._shards: dict[Entry, list[Stage]] = {}

    def add(self, spec: StageSpec, owner: str, activity: str) -> Stage:
        return self.graph.add(spec, f"{owner} · {activity} · seed {self.seed}")

    def reference(self, entry: Entry) -> MethodRef:
        return MethodRef(entry.target, self.config.of(entry))

    def pool(self, method: Entry, size: PoolSettings | None = None) -> Stage:
        """The filtered pool: all that the settings ask for, or the part that has this `size`."""
        if method not in self._shards:
            self._shards[method] = self._make_shards(method)
        counts = self._counts(method, size or self.config.pool_for(method))
        selection = specs.Select(
            method=self.reference(method),
            train=self.train,
            shards=self._shards[method],
            counts=counts,
        )
        return self.add(selection, method.title, "filter")

    def _make_shards(self, method: Entry) -> list[Stage]:
        return self.render(method, self.requests(method))

    def _counts(self, method: Entry, size: PoolSettings) -> list[int]:
        if method.folder and size.policy == "authors":
            return [sys.maxsize] * len(self.train.classes)
        return size.counts(self.train.counts)

    def render(self, method: Entry, requests: Stage) -> list[Stage]:
        """The shards that render `requests`, each a run of them."""
        pool = self.config.pool_for(method)
        shard = partial(
            specs.Render,
            **self.synthesizer(method),
            fitted=self.fitted(method),
            sampling=self.config.generation(method).sampling if method.uses_generator else None,
            requests=requests,
            stored_size=pool.stored_size,
        )
        runs = spans(sum(pool.counts(self.train.counts)), pool.shard_size)
        return [
            self.add(shard(span=span), method.title, f"render {number}/{len(runs)}")
            for number, span in enumerate(runs, 1)
        ]

    def requests(self, method: Entry, shuffle_sources: bool = False) -> Stage:
        """Sources and seeds are the same for every method, whether or not it reads the prompts."""
        pool, prompts = self.config.pool_for(method), self.config.prompts
        classes = self.train.classes
        counts = pool.counts(self.train.counts)
        _refuse_too_large(sum(counts), pool.shard_size)
        templates: Sequence[Sequence[str]] = []
        written: list[Stage] = []
        if method.uses_prompts and prompts.file:
            templates = read_prompts(prompts.file, classes)
        elif method.uses_prompts and prompts.writer:
            written = self._written_prompts(prompts.writer)
        else:
            templates = [[photo_of(PLACE, scene) for scene in self.dataset.scenes]] * len(classes)
        spec = specs.PlanRequests(
            counts=counts,
            templates=templates,
            written=written,
            meta_class_rate=pool.meta_class_rate,
            shuffle_sources=shuffle_sources,
            per_image=pool.spread == "per_image",
            seed=self.seed,
        )
        return self.add(spec, "Pool", "requests")

    def _written_prompts(self, writer: Endpoint | TextModelSettings) -> list[Stage]:
        # The counts are from before any cut, so that all seeds share the prompts.
        counts, classes = self.config.pool.counts(self.dataset.train.counts), self.train.classes
        wanted = self.config.prompts.wanted(counts)
        runs = (slice(*span) for span in spans(len(classes), PROMPT_SHARD))
        shards = (
            specs.WritePrompts(classes=classes[r], wanted=wanted[r], writer=writer) for r in runs
        )
        return [self.graph.add(shard, "Pool · prompts") for shard in shards]

    def fitted(self, method: Entry) -> Stage:
        settings = self.config.synthesizer(method).for_fitting()
        arguments = self.synthesizer(method)
        arguments["method"] = MethodRef(method.fitted_by or method.target, settings)
        captions = self._captions if method.uses_captions else []
        return self.add(
            specs.Fit(**arguments, captions=captions, seed=self.seed), method.title, "fit"
        )

    def synthesizer(self, method: Entry) -> specs.SynthesizerArguments:
        generator = self.config.generation(method).generator if method.uses_generator else None
        reference, base = self.reference(method), self.tuned_generator(method)
        return {"method": reference, "train": self.train, "generator": generator, "base": base}

    def tuned_generator(self, method: Entry) -> Stage | None:
        """None unless the profile tunes the whole generator first."""
        generator, tuning, _ = self.config.generation(method)
        if not (method.uses_generator and tuning):
            return None
        spec = specs.TuneGenerator(
            train=self.train,
            captions=self._captions,
            generator=generator,
            recipe=tuning,
            seed=self.seed,
        )
        return self.add(spec, "Generator", "tune")

    @cached_property
    def _captions(self) -> list[Stage]:
        if not (model := self.config.captioner) or all(self.dataset.train.captions):
            return []
        lacking = [index for index, caption in enumerate(self.train.captions) if not caption]
        # A seed that happens to draw only captioned photos has an empty shard, so that all seeds
        # have the same stages and share a row.
        runs = spans(len(lacking), CAPTION_SHARD) or [(0, 0)]
        shards = (self.train.subset(lacking[start:stop]) for start, stop in runs)
        return [
            self.add(specs.Caption(images=s, model=model), "Photos", "captions") for s in shards
        ]

    def adopt(self, method: Entry, pool: OutsidePool) -> list[Stage]:
        """The shards that copy `pool`. Under the matched policy, they hold a seeded draw of it."""
        settings, chosen = self.config.pool, []
        for label, most in enumerate(self._counts(method, settings)):
            rng = random_for(self.seed, "outside pool", label)
            chosen += rng.permutation(pool.images.members[label])[:most].tolist()
        if not chosen:
            raise InputError(f"{method.name} has no image of any class that is trained on.")
        shards = (
            specs.Adopt(
                images=pool.images.subset(rows),
                sources=[pool.sources[i] for i in rows],
                others=[pool.others[i] for i in rows],
                weights=[pool.weights[i] for i in rows],
                stored_size=settings.stored_size,
            )
            for rows in (chosen[slice(*span)] for span in spans(len(chosen), settings.shard_size))
        )
        return [self.add(shard, method.title, "copy") for shard in shards]
