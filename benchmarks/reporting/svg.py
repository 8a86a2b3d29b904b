"""Draws a chart as SVG. A plotting library would take longer to load than a report may take."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, product
from typing import NamedTuple

from benchmarks.reporting.templates import template

LEFT, RIGHT, TOP, BOTTOM = 56, 400, 36, 270
# Okabe and Ito's colours, which people who are colour-blind can tell apart.
COLOURS = ("#555555", "#e69f00", "#56b4e9", "#009e73", "#0072b2", "#d55e00", "#cc79a7")
STYLES = list(product((False, True), COLOURS))
"""Filled, and then hollow."""


class Point(NamedTuple):
    x: float
    y: float
    error: float = 0.0
    name: str = ""


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    y_label: str
    series: Mapping[str, Sequence[Point]]
    joined: bool = False
    log_x: bool = False
    order: Sequence[str] = ()
    """Names in the order of their colours, so that several charts agree."""

    def svg(self) -> str:
        points = [point for line in self.series.values() for point in line]
        x, x_ticks = _axis([point.x for point in points], LEFT, RIGHT, self.log_x)
        ends = [point.y + side * point.error for point in points for side in (-1, 1)]
        y, y_ticks = _axis(ends, BOTTOM, TOP, False)
        styles = dict(zip(dict.fromkeys([*self.order, *self.series]), cycle(STYLES)))
        return template("chart.svg").render(
            chart=self,
            series=[((name, line), styles[name]) for name, line in self.series.items()],
            **{"x": x, "y": y, "x_ticks": x_ticks, "y_ticks": y_ticks},
            **{"left": LEFT, "right": RIGHT, "top": TOP, "bottom": BOTTOM},
        )


def _axis(
    values: Sequence[float], start: int, stop: int, log: bool
) -> tuple[Callable[[float], float], list[float]]:
    """Returns a function from a value to its position, and the round values to mark."""
    warp: Callable[[float], float] = math.log10 if log else float
    low, high = warp(min(values)), warp(max(values))
    margin = 0.06 * (high - low) or 0.5
    low, high = low - margin, high + margin
    if log:
        factors = (1,) if high - low > 3 else (1, 2, 5) if high - low > 0.7 else range(1, 10)
        marks = [
            f * 10.0**power for power in range(math.floor(low), math.ceil(high)) for f in factors
        ]
    else:
        unit = 10 ** math.floor(math.log10((high - low) / 6))
        step = next(f * unit for f in (1, 2, 5, 10) if (high - low) / (f * unit) <= 6)
        marks = [n * step for n in range(math.floor(low / step), math.ceil(high / step) + 1)]

    def place(value: float) -> float:
        return round(start + (stop - start) * (warp(value) - low) / (high - low), 1)

    return place, [mark for mark in marks if low <= warp(mark) <= high]
