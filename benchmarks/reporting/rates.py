"""The rates that `doctor` has measured, and the time and disk that follow from them."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import BaseModel, ValidationError

from benchmarks.engine.cache import METADATA_FOLDER
from benchmarks.engine.spec import StageSpec
from benchmarks.files import write_text
from benchmarks.stages import specs
from methods.settings import ComputeCost, GeneratorSettings

RATES = f"{METADATA_FOLDER}/rates.json"
PNG_BYTES_PER_PIXEL = 2
BLOCK = 4096


class Size(NamedTuple):
    flop: float
    """The operations of one forward pass. For a language model, those of one token."""
    parameters: int
    decoding: float = 0.0
    """The FLOP of a generator's VAE."""


class Work(NamedTuple):
    """A cost, with what else its rate depends on."""

    cost: ComputeCost
    method: str = ""
    """For a generator, the target of the method that uses it."""
    tiny_decoder: bool = False

    @property
    def key(self) -> Key:
        model = self.cost.model
        method = self.method if isinstance(model, GeneratorSettings) else ""
        tiny_decoder = self.tiny_decoder and bool(method)
        size = getattr(model, "size", None)
        return Key(model.model, size, bool(self.cost.steps), tiny_decoder, method)


class Key(NamedTuple):
    """The fields are in the order in which they matter for a rate."""

    model: str
    size: int | None
    is_training: bool
    tiny_decoder: bool
    method: str


class Rate(BaseModel, frozen=True):
    key: Key
    seconds: float
    """For one pass. A generator's passes share the time of encoding and decoding their image."""
    peak_bytes: int
    """The memory of the stage that it was measured in: the GPU's, if there is one."""
    stored_bytes: int = 0
    """The weights that a training leaves."""


class Total(NamedTuple):
    seconds: float
    stored_bytes: int
    peak_bytes: int
    unmeasured: list[str]
    """The models that have no rate, and are not counted."""


class Rates(BaseModel, frozen=True):
    machine: str
    """The processor and the precision."""
    rates: list[Rate]

    @classmethod
    def read(cls, cache: Path) -> Self | None:
        try:
            return cls.model_validate_json((cache.expanduser() / RATES).read_bytes())
        except FileNotFoundError, NotADirectoryError, ValidationError:
            return None

    def save(self, cache: Path) -> None:
        """Keeps the rates of other models, if they are of the same machine."""
        earlier = self.read(cache)
        every = [
            *(earlier.rates if earlier and earlier.machine == self.machine else ()),
            *self.rates,
        ]
        merged = Rates(machine=self.machine, rates=list({r.key: r for r in every}.values()))
        write_text(cache / RATES, merged.model_dump_json(indent=1))

    def total(self, work: Iterable[Work]) -> Total:
        seconds, stored, peak, unmeasured = 0.0, 0, 0, dict[str, None]()
        for item in (item for item in work if item.cost.passes):
            if not (rate := self._closest(item.key)):
                unmeasured[item.key.model] = None
                continue
            seconds += item.cost.passes * rate.seconds
            stored += rate.stored_bytes if item.key.is_training else 0
            peak = max(peak, rate.peak_bytes)
        return Total(seconds, stored, peak, list(unmeasured))

    def _closest(self, key: Key) -> Rate | None:
        """Only a rate of the same model at the same size will do."""

        def likeness(rate: Rate) -> list[bool]:
            return [ours == theirs for ours, theirs in zip(key, rate.key, strict=True)]

        return max((r for r in self.rates if r.key[:2] == key[:2]), key=likeness, default=None)


def work_of(spec: StageSpec) -> Sequence[Work]:
    method = spec.method.target if isinstance(spec, specs.WithSynthesizer) else ""
    is_tiny = isinstance(spec, specs.Render) and bool(spec.sampling and spec.sampling.decoder)
    return [Work(cost, method, is_tiny) for cost in spec.compute_costs()]


def image_bytes(side: int) -> int:
    """What a pool's image takes on disk."""
    return BLOCK * math.ceil(PNG_BYTES_PER_PIXEL * side**2 / BLOCK)
