"""The graph of stages. An output's key is a digest of its inputs, and then one of its code."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from benchmarks.engine.cache import audit, lock_against_pruning
from benchmarks.engine.code import Code, code_of, digest
from benchmarks.engine.contents import Contents, stamp_of
from benchmarks.engine.describe import describe, parts_of
from benchmarks.engine.job import Job, JobRunner
from benchmarks.engine.machine import Machine, memory_for
from benchmarks.engine.models import Model, Models
from benchmarks.engine.photos import Photos
from benchmarks.engine.reuse import Choices, EarlierOutput, EarlierOutputs
from benchmarks.engine.source import is_ours
from benchmarks.engine.spec import MethodRef, Output, StageSpec, useful_replicas
from methods.data.images import ImageSet
from methods.settings import ModelSettings
from methods.text.settings import Endpoint

SMALLEST_MODEL_BYTES = 10**6
"""What a model without stored weights counts as in the progress bar."""


@dataclass(frozen=True, eq=False)
class Stage(Output):
    """A planned stage. Two that fill the same folder are equal, so that plans can be merged."""

    label: str
    inputs: tuple[Stage, ...]
    models: Mapping[str, Model]
    """Its models, by the names that its settings use."""
    argument_digests: Mapping[str, str]
    """Other stages' outputs play no part in these."""
    job: Job
    earlier: EarlierOutput | None
    """A costly output of the same inputs and other code, if the present code has made none."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stage) and self.folder == other.folder

    def __hash__(self) -> int:
        return hash(self.folder)

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker needs only the folders of a job's inputs, and not the graph behind them.
        return Output, (self.folder, self.image_count)

    @property
    def spec(self) -> StageSpec:
        return self.job.spec

    @property
    def kind(self) -> str:
        """Its name in the cache, in records and after `--reuse`."""
        return self.folder.parent.name

    @property
    def key(self) -> str:
        return self.folder.name

    @property
    def owner(self) -> str:
        """The title of the method that it works for, with which its label starts."""
        return self.label.partition(" · ")[0]

    @cached_property
    def effort(self) -> float:
        """Its weight in the progress bar: its passes, times the size of each one's model."""
        sizes = {name: model.size for name, model in self.models.items()}
        costs, least = self.spec.compute_costs(), SMALLEST_MODEL_BYTES
        # A stage that declares no cost still moves the bar where no other does.
        return 1 + sum(cost.passes * max(sizes.get(cost.model.model, 0), least) for cost in costs)

    def lineage(self) -> list[Stage]:
        """All that it depends on, in an order in which they can run, and then itself."""
        return Targets([self]).lineage

    def run_here(self) -> Path:
        """Runs it and what it needs in this process, and returns its output folder."""
        targets = Targets([self], read=[self])
        targets.audit()
        targets.run_here()
        return self.folder


@dataclass(frozen=True)
class Targets:
    """The outputs that a command wants in the cache, the most urgent first."""

    stages: Sequence[Stage]
    read: Sequence[Stage] = ()
    """The pools whose images the command itself will open."""

    @cached_property
    def lineage(self) -> list[Stage]:
        """They and all that they depend on, inputs first."""
        return _inputs_first(self.stages, lambda stage: True, set())

    def missing(self) -> list[Stage]:
        """The stages that must run before all of them exist, inputs first."""
        return _inputs_first(self.stages, lambda stage: not stage.job.is_done, set())

    def audit(self) -> list[tuple[Stage, str]]:
        """Discards the outputs that cannot be trusted, and returns them with the reasons.

        Images are checked only if something will read them. A classifier stays right whatever
        has become of its pool since, and a pool may have millions of files.
        """
        discarded: list[tuple[Stage, str]] = []
        # To make a discarded output again may take images that were not checked.
        while found := audit(self.lineage, self._unread_shards()):
            discarded += found
        return discarded

    def _unread_shards(self) -> set[Stage]:
        read = {*self.read, *(source for stage in self.missing() for source in stage.inputs)}
        for stage in reversed(self.lineage):
            if stage in read and stage.spec.links_to_inputs:
                read.update(stage.inputs)
        return {s for s in self.lineage if s.spec.is_shard and s.image_count and s not in read}

    def rounds(
        self, check_cache: Callable[[], object], failed: Collection[Stage] = ()
    ) -> Iterator[tuple[list[Stage], bool]]:
        """The stages to run next and whether that is a repair, until all are done or `failed`.

        A repair makes missing stages that finished ones were made from. The cache is then checked
        again: if one came out differently, a new classifier must not meet the old one's features.
        """
        while stages := without_dependants(self.missing(), failed):
            used = {
                source for stage in self.lineage if stage.job.is_done for source in stage.inputs
            }
            if repairs := [stage for stage in stages if stage in used]:
                yield Targets(repairs).missing(), True
                check_cache()
            else:
                yield stages, False

    def run_here(self, on_progress: Callable[[Stage], None] = lambda stage: None) -> None:
        """Runs what is missing in this process, and raises any error. Audit the cache first."""
        runner = JobRunner()
        for stages, _ in self.rounds(self.audit):
            for stage in stages:
                on_progress(stage)
                runner.run(stage.job, partial(on_progress, stage))


def without_dependants(stages: Sequence[Stage], failed: Collection[Stage]) -> list[Stage]:
    """`stages`, which have inputs first, less those that have `failed` or depend on such a one."""
    lost = set(failed)
    for stage in stages:
        if not lost.isdisjoint(stage.inputs):
            lost.add(stage)
    return [stage for stage in stages if stage not in lost]


def _inputs_first(
    ends: Iterable[Stage], wanted: Callable[[Stage], bool], seen: set[Stage]
) -> list[Stage]:
    order = []
    for stage in ends:
        if stage not in seen:
            seen.add(stage)
            if wanted(stage):
                order += [*_inputs_first(stage.inputs, wanted, seen), stage]
    return order


class Graph:
    """Turns specifications into stages, for one cache and one machine."""

    def __init__(
        self,
        cache: Path,
        machine: Machine,
        photos: Photos | None = None,
        choices: Choices | None = None,
    ) -> None:
        self.cache, self.machine = cache.resolve(), machine
        lock_against_pruning(self.cache, self)
        self.contents, self.photos = Contents(self.cache), photos or Photos(self.cache)
        self.models = Models(self.contents)
        self.earlier = EarlierOutputs(self.cache, choices or Choices())
        self.stages: dict[str, Stage] = {}
        """All that have been added, by key."""
        self._image_sets: dict[int, tuple[ImageSet, str, set[type]]] = {}

    def add(self, spec: StageSpec, label: str) -> Stage:
        """The stage of `spec`. If the graph has one with the same key already, that one."""
        kind = spec.function.partition(":")[2].replace("_", "-")
        arguments = dict(sorted(vars(spec).items()))
        parts = list(parts_of(arguments))
        inputs = tuple(part for part in parts if isinstance(part, Stage))
        digests = {
            name: digest(repr(describe(value, self._identify))) for name, value in arguments.items()
        }
        is_hosted = any(isinstance(part, Endpoint) for part in parts)
        hardware = None if is_hosted else (self.machine.device, self.machine.precision)
        code = self._code(spec.function, parts)
        # A user's code counts as an input, so that an edit of it simply runs the stage again.
        made_of = (kind, digests, [stage.key for stage in inputs], hardware, code.plug_ins)
        key = f"{digest(repr(made_of))}-{code.digest[:12]}"
        if key in self.stages:
            return self.stages[key]
        models = {
            part.model: self.models.find(part)
            for part in parts
            if isinstance(part, ModelSettings) and part.pretrained
        }
        paths = (part.expanduser().absolute() for part in parts if isinstance(part, Path))
        job = Job(
            spec=spec,
            folder=self.cache / kind / key,
            models={name: model.folder for name, model in models.items()},
            machine=self.machine if spec.runs_model else self.machine.without_gpu,
            code=code,
            replicas=useful_replicas(spec, self.machine.replicas),
            inputs=tuple(stage.folder for stage in inputs),
            memory=self.machine.memory or memory_for(sum(model.size for model in models.values())),
            files={path: stamp_of(path) for path in paths if path.is_file()},
            is_costly=spec.is_generative and (is_hosted or bool(models)),
        )
        if (earlier := self.earlier.find(job)) and earlier.stands_in:
            job = replace(job, folder=earlier.folder, is_reused=True)
        stage = Stage(job.folder, spec.image_count, label, inputs, models, digests, job, earlier)
        self.stages[key] = stage
        return stage

    def _code(self, function: str, parts: list[Any]) -> Code:
        """That of the function, of the methods that it is given, and of its arguments' classes."""
        classes = {type(part) for part in parts if isinstance(part, BaseModel)}
        for images in (part for part in parts if isinstance(part, ImageSet)):
            classes |= self._summary_of(images)[1]
        targets = {f"{cls.__module__}:{cls.__name__}" for cls in classes if is_ours(cls.__module__)}
        targets |= {part.target for part in parts if isinstance(part, MethodRef)}
        return code_of(function, *sorted(targets))

    def _identify(self, value: Path | ModelSettings | ImageSet) -> str:
        if isinstance(value, Path):
            return self.contents.of(value)
        if isinstance(value, ImageSet):
            return self._summary_of(value)[0]
        return self.models.find(value).digest

    def _summary_of(self, images: ImageSet) -> tuple[str, set[type]]:
        """Their digest, and the classes that read their pixels."""
        if id(images) not in self._image_sets:
            identities = [picture.identity for picture in images.pictures]
            if not all(identities):
                raise ValueError("A stage cannot depend on photos that have not been checked.")
            content = digest(repr((identities, images.labels, images.captions, images.classes)))
            # The set is kept, so that its id is not used again.
            self._image_sets[id(images)] = (images, content, set(map(type, images.pictures)))
        return self._image_sets[id(images)][1:]
