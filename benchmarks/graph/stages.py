"""The graph of stages. Each output's key is a hash of exactly what it depends on."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from benchmarks.graph.audit import audit
from benchmarks.graph.code import digest, fingerprint, library_versions
from benchmarks.graph.goal import Goal, in_order
from benchmarks.graph.job import Job
from benchmarks.graph.machine import Machine
from benchmarks.graph.models import Model, Models
from benchmarks.graph.needs import LIGHT, memory_for
from benchmarks.graph.photos import Photos
from benchmarks.graph.reference import MethodRef
from benchmarks.graph.store import use
from methods.data.images import Category, ImageSet
from methods.loading import place_of
from methods.settings import ModelSettings

PLAIN = {int, float, str}
"""Lists of these can be very long, so their items are passed over without a call."""


@dataclass(frozen=True, eq=False)
class Stage:
    """Equal to any other that fills the same folder, so that several plans can run as one."""

    kind: str
    label: str
    effort: float
    """A rough guess at its share of the time, for the progress bar."""
    inputs: tuple["Stage", ...]
    revisions: dict[str, str]
    job: Job

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stage) and self.job.folder == other.job.folder

    def __hash__(self) -> int:
        return hash(self.job.folder)

    @property
    def key(self) -> str:
        return self.job.folder.name

    def lineage(self) -> list["Stage"]:
        """All that it depends on, in an order in which they can run, and then itself."""
        return in_order([self], lambda stage: True)

    def missing(self) -> list["Stage"]:
        """The part of its lineage that must run before its output exists."""
        return in_order([self], lambda stage: not stage.job.is_done)

    def run_here(self) -> Path:
        """Run it and what it needs in this process, without Ray."""
        goal = Goal(others=[self])
        audit(goal.lineage)
        goal.run_here()
        return self.job.folder


class Graph:
    def __init__(self, cache: Path, machine: Machine, photos: Photos | None = None) -> None:
        self.cache, self.machine = cache.resolve(), machine
        use(self.cache, self)
        self.models, self.photos = Models(self.cache), photos or Photos(self.cache)
        self._stages: dict[str, Stage] = {}
        self._image_sets: dict[int, tuple[ImageSet, str]] = {}

    def add(
        self,
        function: str,
        label: str,
        effort: float = 0.0,
        spread: bool = False,
        /,
        **arguments: Any,
    ) -> Stage:
        """The stage that calls `function(out, **arguments)`. Stages among them become folders.

        A training that may `spread` runs on the machine's replicas, which changes no key.
        """
        parts = [part for value in arguments.values() for part in _parts(value)]
        models = {
            part.model: self.models.find(part)
            for part in parts
            if isinstance(part, ModelSettings) and part.pretrained
        }
        revisions = {name: model.revision for name, model in models.items()}
        described = {name: self._describe(value) for name, value in sorted(arguments.items())}
        hardware = (self.machine.device, self.machine.precision)
        code = _describe_code(function)
        key = digest(repr((code, described, revisions, hardware, library_versions())))
        if key not in self._stages:
            kind = function.partition(":")[2].replace("_", "-")
            inputs = tuple(part for part in parts if isinstance(part, Stage))
            job = Job(
                function,
                {name: _resolve(value) for name, value in arguments.items()},
                self.cache / kind / key,
                {name: model.folder for name, model in models.items()},
                self.machine.light if kind in LIGHT else self.machine,
                self.machine.replicas if spread else 1,
                dict(
                    [code, *(_describe_code(p.target) for p in parts if isinstance(p, MethodRef))]
                ),
                tuple(stage.job.folder for stage in inputs),
                self.machine.memory or memory_for(sum(model.size for model in models.values())),
            )
            self._stages[key] = Stage(kind, label, effort, inputs, revisions, job)
        return self._stages[key]

    def _describe(self, value: Any) -> object:
        match value:
            case Stage():
                return value.key
            case Model():
                return value.revision
            case MethodRef(target, settings):
                return _describe_code(target), self._describe(settings)
            case BaseModel():
                return value.model_dump_json()
            case ImageSet():
                return self._describe_images(value)
            case tuple() | list():
                return [item if type(item) in PLAIN else self._describe(item) for item in value]
            case Category():
                return repr(value)
            case None | str() | int() | float():
                return value
        raise TypeError(f"A stage cannot depend on a {type(value).__name__}.")

    def _describe_images(self, images: ImageSet) -> str:
        if id(images) not in self._image_sets:
            readers = sorted(map(fingerprint, {type(p).__module__ for p in images.pictures}))
            identities = [picture.identity for picture in images.pictures]
            if not all(identities):
                raise ValueError("A stage cannot depend on photos that have not been checked.")
            content = (readers, identities, images.labels, images.captions, images.classes)
            # The set is kept, so that its id is not used again.
            self._image_sets[id(images)] = (images, digest(repr(content)))
        return self._image_sets[id(images)][1]


def _describe_code(target: str) -> tuple[str, str]:
    return target, fingerprint(place_of(target))


def _parts(value: Any) -> Iterator[Any]:
    yield value
    if isinstance(value, MethodRef):
        yield from _parts(value.settings)
    if isinstance(value, BaseModel):
        value = [field for _, field in value]
    if isinstance(value, tuple | list):
        for item in value:
            if type(item) not in PLAIN:
                yield from _parts(item)


def _resolve(value: Any) -> Any:
    match value:
        case Stage():
            return value.job.folder
        case Model():
            return value.folder
        case tuple() | list():
            return tuple(item if type(item) in PLAIN else _resolve(item) for item in value)
    return value
