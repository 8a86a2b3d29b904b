"""What a stage needs of a machine."""

from collections.abc import Iterable
from typing import NamedTuple, Self

GIB = 2**30
LIBRARIES = GIB
"""A process with torch and diffusers loaded."""
PER_WEIGHT = 1.5
"""Main memory for each byte of a model's files, with room for loading them."""
LIGHT = {"plan-requests", "select", "adopt", "evaluate", "sample-pool", "gather"}
"""The stages that run no model, and so need one thread and no GPU."""


class Needs(NamedTuple):
    cpus: int
    gpus: int
    memory: int
    """Bytes of main memory."""

    @classmethod
    def largest(cls, every: Iterable[Self]) -> Self:
        return cls(*map(max, zip(*every, strict=True)))

    def fit_in(self, room: "Needs") -> bool:
        return all(own <= theirs for own, theirs in zip(self, room, strict=True))

    def times(self, count: int) -> "Needs":
        return Needs(*(count * own for own in self))

    def __str__(self) -> str:
        return f"{self.cpus} CPUs, {self.gpus} GPUs and {self.memory / GIB:,.1f} GiB"


def memory_for(weight_bytes: int) -> int:
    return LIBRARIES + int(PER_WEIGHT * weight_bytes)
