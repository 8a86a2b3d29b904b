"""The graph of stages. An output's key is a digest of its inputs, and then one of its code."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from benchmarks.graph.audit import audit
from benchmarks.graph.choices import Choices
from benchmarks.graph.code import Code, code_of, digest
from benchmarks.graph.contents import Contents
from benchmarks.graph.describe import describe
from benchmarks.graph.digests import stamp_of
from benchmarks.graph.goal import Goal, in_order
from benchmarks.graph.job import Job
from benchmarks.graph.machine import Machine
from benchmarks.graph.models import Model, Models
from benchmarks.graph.needs import LIGHT, memory_for
from benchmarks.graph.photos import Photos
from benchmarks.graph.reference import MethodRef
from benchmarks.graph.reuse import Earlier, EarlierOutputs
from benchmarks.graph.source import is_own
from benchmarks.graph.store import use
from methods.data.images import Category, ImageSet
from methods.settings import ModelSettings
from methods.text.settings import Endpoint

GENERATING = {"caption", "write", "tune", "fit", "render"}
"""With a model or an endpoint, these take days or money at full size."""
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
    models: Mapping[str, Model]
    """By the names that its settings use."""
    given: Mapping[str, str]
    """A digest of each argument, in which other stages' outputs play no part."""
    job: Job
    earlier: Earlier | None = None
    """A costly output of the same inputs and other code, if the present code has made none."""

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
    def __init__(
        self,
        cache: Path,
        machine: Machine,
        photos: Photos | None = None,
        choices: Choices | None = None,
    ) -> None:
        self.cache, self.machine = cache.resolve(), machine
        use(self.cache, self)
        self.contents, self.photos = Contents(self.cache), photos or Photos(self.cache)
        self.models = Models(self.contents)
        self.earlier = EarlierOutputs(self.cache, choices or Choices())
        self._stages: dict[str, Stage] = {}
        self._image_sets: dict[int, tuple[ImageSet, str, set[type]]] = {}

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
        kind = function.partition(":")[2].replace("_", "-")
        arguments = dict(sorted(arguments.items()))
        parts = list(_parts(arguments))
        inputs = tuple(part for part in parts if isinstance(part, Stage))
        given = {name: digest(repr(self._describe(value))) for name, value in arguments.items()}
        is_hosted = any(isinstance(part, Endpoint) for part in parts)
        hardware = None if is_hosted else (self.machine.device, self.machine.precision)
        code = self._code(function, parts)
        # A user's own code counts as an input, so that an edit of it simply runs again.
        made_of = (kind, given, [stage.key for stage in inputs], hardware, code.plug_ins)
        key = f"{digest(repr(made_of))}-{code.digest[:12]}"
        if key in self._stages:
            return self._stages[key]
        models = {
            part.model: self.models.find(part)
            for part in parts
            if isinstance(part, ModelSettings) and part.pretrained
        }
        paths = (part.expanduser().absolute() for part in parts if isinstance(part, Path))
        job = Job(
            function=function,
            arguments={name: _resolve(value) for name, value in arguments.items()},
            folder=self.cache / kind / key,
            models={name: model.folder for name, model in models.items()},
            machine=self.machine.light if kind in LIGHT else self.machine,
            code=code,
            replicas=self.machine.replicas if spread else 1,
            inputs=tuple(stage.job.folder for stage in inputs),
            memory=self.machine.memory or memory_for(sum(own.size for own in models.values())),
            files={path: stamp_of(path) for path in paths if path.is_file()},
            is_costly=kind in GENERATING and (is_hosted or bool(models)),
        )
        if (earlier := self.earlier.find(job)) and earlier.stands_in:
            job = replace(job, folder=earlier.folder, is_reused=True)
        self._stages[key] = Stage(kind, label, effort, inputs, models, given, job, earlier)
        return self._stages[key]

    @property
    def kinds(self) -> set[str]:
        """Of all the stages that have been added."""
        return {stage.kind for stage in self._stages.values()}

    def _code(self, function: str, parts: list[Any]) -> Code:
        """That of the function, of the methods that it is given, and of its arguments' classes."""
        classes = {type(part) for part in parts if isinstance(part, BaseModel)}
        for images in (part for part in parts if isinstance(part, ImageSet)):
            classes |= self._summary_of(images)[1]
        targets = {f"{own.__module__}:{own.__name__}" for own in classes if is_own(own.__module__)}
        targets |= {part.target for part in parts if isinstance(part, MethodRef)}
        return code_of(function, *sorted(targets))

    def _describe(self, value: Any) -> object:
        match value:
            case Stage():
                return "an output"  # Which one is said apart, in the order of the arguments.
            case Model():
                return value.digest
            case MethodRef(target, settings):
                return target.rpartition(":")[2], self._describe(settings)
            case BaseModel() | Path():
                return describe(value, self._content)
            case ImageSet():
                return self._summary_of(value)[0]
            case tuple() | list():
                return [item if type(item) in PLAIN else self._describe(item) for item in value]
            case Category():
                return repr(value)
            case None | str() | int() | float():
                return value
        raise TypeError(f"A stage cannot depend on a {type(value).__name__}.")

    def _content(self, named: Path | ModelSettings) -> str:
        if isinstance(named, Path):
            return self.contents.of(named)
        return self.models.find(named).digest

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


def _parts(value: Any) -> Iterator[Any]:
    yield value
    if isinstance(value, MethodRef):
        yield from _parts(value.settings)
    if isinstance(value, BaseModel):
        value = [field for _, field in value]
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, tuple | list | set | frozenset):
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
