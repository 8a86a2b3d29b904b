"""What a stage is: a typed specification of its arguments, with its properties and its cost."""

import math
import pickle
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, dataclass_transform

from methods.loading import is_file, resolve
from methods.settings import ComputeCost, GeneratorSettings, Settings


@dataclass(frozen=True, eq=False)
class Output:
    """Another stage's output, as a stage sees it among its arguments."""

    folder: Path
    image_count: int
    """How many images it holds, if it is a pool or a part of one."""


@dataclass_transform(kw_only_default=True)
class StageSpec:
    """Base of all stage specifications. A subclass becomes a dataclass of the stage's arguments.

    Every argument is part of the stage's cache key. The module of a subclass must not import
    torch, so that a plan is made without it. The properties below are defaults, which a subclass
    may replace with a constant.
    """

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, kw_only=True, eq=False)(cls)

    runs_model = True
    """If false, the stage takes one thread and no GPU."""
    links_to_inputs = False
    """Whether its output names its inputs' files, and so is useless without them."""
    is_shard = False
    """Whether a plan may have thousands of these. Records do not list them."""
    is_generative = False
    """Whether it takes days or money at full size, if it is given a model or an endpoint."""
    drawn_by_seed = frozenset({"seed", "train"})
    """The arguments that differ between the seeds of one row of a table."""

    @property
    def function(self) -> str:
        """`module:name` of the function that takes the output folder and this specification."""
        raise NotImplementedError

    @property
    def can_replicate(self) -> bool:
        """Whether it is a training that may be spread over several workers."""
        return False

    @property
    def image_count(self) -> int:
        """How many images its output will hold."""
        return 0

    def compute_costs(self) -> list[ComputeCost]:
        """The passes through each model that it takes, for estimates and the progress bar."""
        return []

    def cost_caveat(self) -> str | None:
        """What `compute_costs` guesses or leaves out."""
        return None

    def call_function(self, out: Path) -> None:
        resolve_name(self.function)(out, self)


def useful_replicas(spec: StageSpec, most: int) -> int:
    """The fewest workers, up to `most`, that finish a step as soon as `most` would."""
    if most == 1 or not spec.can_replicate:
        return 1
    trainings = [cost for cost in spec.compute_costs() if cost.steps]
    # Beside a generator's training, any other takes little time.
    largest = [cost for cost in trainings if isinstance(cost.model, GeneratorSettings)] or trainings
    passes = max((cost.micro_batches for cost in largest), default=1)
    return math.ceil(passes / math.ceil(passes / most))


@dataclass(frozen=True)
class MethodRef:
    """Names a method to a stage, which then depends on its settings and on its source."""

    target: str
    settings: Settings

    def build(self, *arguments: Any) -> Any:
        return resolve(self.target)(self.settings, *arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle_method, (self.target, pickle.dumps(self.settings))


def _unpickle_method(target: str, settings: bytes) -> MethodRef:
    # A worker must load a user's file before it can unpickle the settings that the file defines.
    if is_file(target):
        resolve(target)
    return MethodRef(target, pickle.loads(settings))
