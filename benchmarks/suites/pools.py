"""Lays out the stages from training images to a method's pool."""

import math
import sys
from collections.abc import Sequence
from functools import cached_property

from benchmarks.config.settings import Config
from benchmarks.datasets.dataset import Dataset
from benchmarks.datasets.outside_pool import OutsidePool
from benchmarks.graph.reference import MethodRef
from benchmarks.graph.stages import Graph, Stage
from benchmarks.suites.settings import MOST_IMAGES, MOST_SHARDS, PoolSettings
from methods.data.images import ImageSet
from methods.entry import Entry
from methods.errors import InputError
from methods.seeds import random_for
from methods.text.prompt_file import read_prompts
from methods.text.prompts import PLACE, photo_of

STAGES = "benchmarks.stages"
CAPTION_SHARD = 4096
PROMPT_SHARD = 256
"""Classes, which is enough to fill a language model's batches."""


def spans(total: int, size: int) -> list[tuple[int, int]]:
    """Even runs of at most `size`."""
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
    """The stages of one seed. `train` is the part of the dataset that it may learn from."""

    def __init__(
        self, graph: Graph, config: Config, dataset: Dataset, train: ImageSet, seed: int
    ) -> None:
        self.graph, self.config, self.train, self.seed = graph, config, train, seed
        self._scenes, self._uncut = dataset.scenes, dataset.train.counts
        self._lacks_captions = not all(dataset.train.captions)
        self._adopted: dict[Entry, int] = {}
        self._rendered: dict[Entry, list[Stage]] = {}

    def add(
        self,
        function: str,
        who: str,
        what: str,
        effort: float,
        spread: bool = False,
        /,
        **arguments: object,
    ) -> Stage:
        label = f"{who} · {what} · seed {self.seed}"
        return self.graph.add(f"{STAGES}.{function}", label, effort, spread, **arguments)

    def reference(self, entry: Entry) -> MethodRef:
        return MethodRef(entry.target, self.config.of(entry))

    @cached_property
    def _captions(self) -> list[Stage]:
        bare = [index for index, caption in enumerate(self.train.captions) if not caption]
        if not ((model := self.config.captioner) and self._lacks_captions):
            return []
        # A seed that happens to draw only captioned photos has an empty shard, so that all seeds
        # have the same stages and share a row.
        shards = spans(len(bare), CAPTION_SHARD) or [(0, 0)]
        return [
            self.add(
                "text:caption",
                *("Photos", "captions", 1 / len(shards)),
                images=self.train.subset(bare[start:stop]),
                model=model,
            )
            for start, stop in shards
        ]

    def _prompts(self, from_text: bool) -> tuple[Sequence[Sequence[str]], list[Stage]]:
        """Each class's templates, or else the stages in which a language model writes them."""
        settings, classes = self.config.prompts, self.train.classes
        if settings.file and from_text:
            return read_prompts(settings.file, classes), []
        if not (settings.writer and from_text):
            return [[photo_of(PLACE, scene) for scene in self._scenes]] * len(classes), []
        # By the classes' sizes before any cut, so that all seeds share the prompts.
        wanted = [min(n, settings.per_class or n) for n in self.config.pool.counts(self._uncut)]
        return [], [
            self.graph.add(
                f"{STAGES}.text:write",
                *("Pool · prompts", (stop - start) / len(classes)),
                classes=classes[start:stop],
                wanted=wanted[start:stop],
                writer=settings.writer,
            )
            for start, stop in spans(len(classes), PROMPT_SHARD)
        ]

    def requests(self, method: Entry, shuffle_sources: bool = False) -> Stage:
        """Sources and seeds are the same for every method, whether or not it reads the prompts."""
        pool = self.config.pool_for(method)
        _refuse_too_large(sum(pool.counts(self.train.counts)), pool.shard_size)
        templates, written = self._prompts(method.uses_prompts)
        return self.add(
            "requests:plan_requests",
            *("Pool", "requests", 0),
            counts=pool.counts(self.train.counts),
            templates=templates,
            written=written,
            meta_class_rate=pool.meta_class_rate,
            shuffle_sources=shuffle_sources,
            per_image=pool.spread == "per_image",
            seed=self.seed,
        )

    def base(self, method: Entry) -> Stage | None:
        """The tuned generator, where the profile asks for one."""
        generator, tuning, _ = self.config.generation(method)
        if not (method.uses_generator and tuning):
            return None
        return self.add(
            "generation:tune",
            *("Generator", "tune", 4, True),
            train=self.train,
            captions=self._captions,
            generator=generator,
            recipe=tuning,
            seed=self.seed,
        )

    def shared(self, method: Entry) -> dict[str, object]:
        generator = self.config.generation(method).generator if method.uses_generator else None
        return {"train": self.train, "generator": generator, "base": self.base(method)}

    def fitted(self, method: Entry) -> Stage:
        return self.add(
            "generation:fit",
            *(method.title, "fit", 5 * method.uses_generator, method.uses_generator),
            method=MethodRef(
                method.fitted_by or method.target, self.config.synthesizer(method).for_fitting()
            ),
            captions=self._captions if method.uses_captions else [],
            seed=self.seed,
            **self.shared(method),
        )

    def shards(self, method: Entry, requests: Stage) -> list[Stage]:
        """The stages that render `requests`, each a run of them."""
        pool, generative = self.config.pool_for(method), method.uses_generator
        runs = spans(sum(pool.counts(self.train.counts)), pool.shard_size)
        shared = {"fitted": self.fitted(method), **self.shared(method)}
        return [
            self.add(
                "generation:render",
                *(method.title, f"render {number}/{len(runs)}", 2 * generative / len(runs)),
                method=self.reference(method),
                sampling=self.config.generation(method).sampling if generative else None,
                requests=requests,
                span=span,
                stored_size=pool.stored_size,
                **shared,
            )
            for number, span in enumerate(runs, 1)
        ]

    def adopt(self, method: Entry, pool: OutsidePool) -> None:
        """Under the matched policy, each class gets a seeded draw of no more than any method."""
        settings, chosen = self.config.pool, []
        for label, most in enumerate(self._counts(method, settings)):
            order = random_for(self.seed, "outside pool", label).permutation(
                pool.images.members[label]
            )
            chosen += order[:most].tolist()
        if not chosen:
            raise InputError(f"{method.name} has no image of any class that is trained on.")
        self._adopted[method] = len(chosen)
        self._rendered[method] = [
            self.add(
                "generation:adopt",
                *(method.title, "copy", 0.1),
                images=pool.images.subset(rows),
                stored_size=settings.stored_size,
                **{
                    name: [getattr(pool, name)[i] for i in rows]
                    for name in ("sources", "others", "weights")
                },
            )
            for rows in (chosen[slice(*span)] for span in spans(len(chosen), settings.shard_size))
        ]

    def pool_size(self, method: Entry) -> int:
        return self._adopted.get(method) or sum(self._counts(method, self.config.pool_for(method)))

    def _counts(self, method: Entry, size: PoolSettings) -> list[int]:
        if method.folder and size.policy == "authors":
            return [sys.maxsize] * len(self.train.classes)
        return size.counts(self.train.counts)

    def pool(self, method: Entry, size: PoolSettings | None = None) -> Stage:
        """All that the settings ask for, or the part of it that has this `size`."""
        if method not in self._rendered:
            self._rendered[method] = self.shards(method, self.requests(method))
        return self.add(
            "generation:select",
            *(method.title, "filter", 0),
            method=self.reference(method),
            train=self.train,
            shards=self._rendered[method],
            counts=self._counts(method, size or self.config.pool_for(method)),
        )
