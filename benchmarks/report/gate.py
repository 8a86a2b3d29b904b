"""Holds the latest results against floors, ceilings and margins between methods."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

from pydantic import Field, ValidationError, model_validator

from benchmarks.config.load import read_toml
from benchmarks.report.experiments import Experiment, Row
from benchmarks.report.table import DIGITS, Cell, Table, deviation
from methods.errors import InputError
from methods.settings import Settings

DEVIATIONS = 3
"""Of one seed's result, so that a run of a single seed on other hardware passes too."""
LEAST_POINTS, LEAST_SHARE = 2.0, 0.05
"""A few seeds may agree by chance. The share is for metrics that are not in percent."""
NAMES = ("suite", "dataset", "profile", "backbone", "method", "rebalance")


class Check(Settings):
    """What is left out matches anything, but for `rebalance` and `point`."""

    suite: str | None = None
    dataset: str | None = None
    profile: str | None = None
    backbone: str | None = None
    method: str
    rebalance: str | None = None
    point: str = ""
    metric: str
    minus: str | None = None
    """Another method. The bounds are then of the margin over it."""
    at_least: float | None = None
    at_most: float | None = None
    was: float | None = None
    """The value when the bounds were set."""

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if self.at_least is None and self.at_most is None:
            raise ValueError("it needs at_least or at_most")
        return self

    @property
    def label(self) -> str:
        names = [getattr(self, name) for name in NAMES]
        return " ".join(filter(None, [*names, self.point, self.minus and f"minus {self.minus}"]))

    def matches(self, row: Row) -> bool:
        first = row.first
        same = all(getattr(self, name) in (None, getattr(first, name)) for name in NAMES)
        return same and (self.rebalance, self.point) == (first.rebalance, first.point)


class Thresholds(Settings):
    check: list[Check] = Field(min_length=1)


def read_thresholds(path: Path) -> list[Check]:
    try:
        return Thresholds.model_validate(read_toml(path), strict=True).check
    except ValidationError as error:
        first = error.errors()[0]
        place = " ".join(str(part + 1 if isinstance(part, int) else part) for part in first["loc"])
        raise InputError(
            f"{path}, {place}: {first['msg'].removeprefix('Value error, ')}."
        ) from None


def _values(experiment: Experiment, row: Row, metric: str, minus: str | None) -> list[float] | str:
    """One for each seed, or what is wrong."""
    other = experiment.reference(row, minus) if minus else None
    if row.has_failed:
        return "failed"
    if minus and not (other and other.seeds == row.seeds):
        return "missing"
    theirs = other.values(metric) if other else [0.0] * len(row.seeds)
    pairs = zip(row.values(metric), theirs, strict=True)
    values = [a - b for a, b in pairs if a is not None and b is not None]
    return values if len(values) == len(row.seeds) else "missing"


def _newest_first(experiments: Sequence[Experiment]) -> list[tuple[Experiment, Row]]:
    return sorted(((e, row) for e in experiments for row in e.rows), key=lambda p: p[1].age)


def run_checks(experiments: Sequence[Experiment], checks: Sequence[Check]) -> tuple[Table, bool]:
    """Every match must hold. Of rows that differ only in their settings, the latest counts."""
    newest_first = _newest_first(experiments)
    lines, passed = [], 0
    for check in checks:
        latest: dict[str, list[float] | str] = {}
        for experiment, row in (pair for pair in newest_first if check.matches(pair[1])):
            label = check.changed(**{name: getattr(row.first, name) for name in NAMES}).label
            latest.setdefault(label, _values(experiment, row, check.metric, check.minus))
        for label, values in (latest or {check.label: "missing"}).items():
            now, verdict = None, str(values).upper()
            if not isinstance(values, str):
                now = sum(values) / len(values)
                low = check.at_least is not None and now < check.at_least
                high = check.at_most is not None and now > check.at_most
                verdict = "TOO LOW" if low else "TOO HIGH" if high else "ok"
            passed += verdict == "ok"
            digits, moved = (
                DIGITS.get(check.metric, 1),
                None if now is None or check.was is None else now - check.was,
            )
            numbers = zip(
                (check.at_least, check.at_most, check.was, now, moved), "----+", strict=True
            )
            cells = [Cell("" if v is None else f"{v:{sign}.{digits}f}", v) for v, sign in numbers]
            lines.append(((label, check.metric), [*cells, Cell(verdict)]))
    columns = ("At least", "At most", "Was", "Now", "Moved", "Result")
    table = Table(f"{passed} of {len(lines)} checks hold", ("Cell", "Metric"), columns, lines)
    return table, passed == len(lines)


def new_thresholds(experiments: Sequence[Experiment]) -> str:
    """A floor and a ceiling for every cell, and for each row's margin over vanilla."""
    newest_first = _newest_first(experiments)
    checks = {(c.label, c.metric): c for pair in reversed(newest_first) for c in _checks_for(*pair)}
    blocks = (
        "".join(
            f"{k} = {json.dumps(v, ensure_ascii=False)}\n"
            for k, v in check.model_dump(exclude_defaults=True).items()
        )
        for _, check in sorted(checks.items())
    )
    return "\n".join(f"[[check]]\n{block}" for block in blocks)


def _checks_for(experiment: Experiment, row: Row) -> Iterator[Check]:
    if row.has_failed or len(row.seeds) < 2:
        raise InputError(
            f"{row.title} needs two seeds or more, and no failed one, to show a spread."
        )
    names = {name: getattr(row.first, name) for name in (*NAMES, "point")}
    for metric, minus in [
        *((m, None) for m in experiment.columns),
        (row.first.headline, "vanilla"),
    ]:
        if not isinstance(values := _values(experiment, row, metric, minus), str):
            digits, mean = DIGITS.get(metric, 1), sum(values) / len(values)
            least = LEAST_SHARE * abs(mean) if metric in DIGITS else LEAST_POINTS
            reach = max(DEVIATIONS * (deviation(values) or 0), least)
            low, was, high = (round(mean + side * reach, digits) for side in (-1, 0, 1))
            yield Check(**names, metric=metric, minus=minus, at_least=low, at_most=high, was=was)
