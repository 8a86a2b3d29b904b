"""A table, before it has a format."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

DIGITS = {"dreamsim": 4, "clip_t": 4, "vendi": 2, "subject": 2, "background": 2, "images": 0}


@dataclass(frozen=True)
class Cell:
    text: str
    mean: float | None = None
    deviation: float | None = None
    seeds: int | None = None


MISSING, FAILED, UNDEFINED = Cell("missing"), Cell("failed"), Cell("n/a")


def deviation(values: Sequence[float]) -> float | None:
    """Of a sample."""
    mean = fmean(values)
    return (
        math.sqrt(sum((v - mean) ** 2 for v in values) / (len(values) - 1)) if values[1:] else None
    )


def cell(values: Sequence[float | None], metric: str = "", digits: int | None = None) -> Cell:
    """Mean ± standard deviation over seeds."""
    numbers = [value for value in values if value is not None]
    if len(numbers) < len(values):
        return UNDEFINED
    digits = DIGITS.get(metric, 1) if digits is None else digits
    mean, spread = fmean(numbers), deviation(numbers)
    text = f"{mean:.{digits}f}" + ("" if spread is None else f" ± {spread:.{digits}f}")
    return Cell(text, mean, spread, len(numbers))


@dataclass(frozen=True)
class Table:
    title: str
    labels: Sequence[str]
    """The headings of the columns that name a row."""
    columns: Sequence[str]
    rows: Sequence[tuple[Sequence[str], Sequence[Cell]]]
    notes: Sequence[str] = ()
    is_published: bool = False

    @property
    def header(self) -> list[str]:
        return [*self.labels, *self.columns]

    @property
    def lines(self) -> list[list[str]]:
        return [[*names, *(own.text for own in cells)] for names, cells in self.rows]
