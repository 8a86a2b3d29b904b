"""What a row of the table is: our side, its rivals, and a clock that leaves start-up out."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

OFFICIAL, CONFIGURED, OURS = "official-style", "well-configured", "ours"


class Stopwatch:
    def __init__(self) -> None:
        self.skipped, self.facts = 0.0, dict[str, float]()
        self.reset()

    def now(self) -> float:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        return self.stopped or time.perf_counter() - self.skipped

    def reset(self) -> None:
        self.stopped: float | None = None
        self.began = self.now()

    def restart(self) -> None:
        """What came before was start-up."""
        self.skipped += self.now() - self.began

    def stop(self) -> None:
        self.stopped = self.now()


Side = Callable[[Stopwatch, Path], float]
"""Works in an empty folder, and returns how many units it did."""


@dataclass(frozen=True)
class Lap:
    seconds: float
    units: float
    facts: Mapping[str, float]

    @property
    def rate(self) -> float:
        return self.units / self.seconds


@dataclass(frozen=True)
class Rival:
    name: str
    target: float | None
    tries: Sequence[Side]
    """Its configurations, of which the fastest counts."""


@dataclass(frozen=True)
class Race:
    work: str
    unit: str
    ours: Side
    rivals: Sequence[Rival]
    once: bool = False
    """Too long to repeat."""
    flop: float | None = None
    """The operations in one unit of work."""
    also: Mapping[str, Side] = field(default_factory=dict)
    """Our other ways of doing it, each with the name of its own rows."""
    references: Mapping[str, Side] = field(default_factory=dict)
    """Sides that only `more` makes rows of."""
    more: Callable[[Mapping[str, Lap]], list[dict[str, Any]]] = field(default=lambda laps: [])
    """Rows that are no ratio of two rates."""


def row(
    work: str, baseline: str, ratio: float, target: float | None, **more: Any
) -> dict[str, Any]:
    return {"work": work, "baseline": baseline, "ratio": round(ratio, 3), "target": target, **more}
