"""The gate's file of checks: reading it, and writing it from results."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, Self

from pydantic import Field, JsonValue, ValidationError, field_validator, model_validator

from benchmarks.datasets.catalogue import DATASETS
from benchmarks.reporting.experiments import Experiment, Row, differing_keys, question
from benchmarks.reporting.records import Record
from benchmarks.reporting.table import digits_of
from benchmarks.stages.metrics import METRICS, find_metric
from benchmarks.suites.config import as_toml, read_toml
from benchmarks.suites.registry import recorded_suite
from benchmarks.suites.tree import flatten
from methods.built_in import BUILT_IN
from methods.errors import InputError, plain
from methods.settings import Settings

POINTS, SHARE = 3.0, 0.05
"""How much worse a written check lets a result get. The share is for metrics not in percent."""
NAMES = ("suite", "dataset", "profile", "backbone", "method", "rebalance")
ALIASES = {plain(alias): plain(entry.name) for entry in BUILT_IN for alias in entry.aliases}


def spelling(value: Any) -> Any:
    """What is left of a name when case, hyphens and aliases do not matter. TOML has no null."""
    if value is None or isinstance(value, str):
        name = plain(str(value)).replace(" ", "")
        return ALIASES.get(name, name)
    return value


class Check(Settings):
    """What is left out matches anything, but for `rebalance`, `point` and `settings.score_on`."""

    suite: str | None = None
    dataset: str | None = None
    profile: str | None = None
    backbone: str | None = None
    method: str
    rebalance: str | None = None
    point: str = ""
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    """Values that the records must have, by the keys of `--set`."""
    metric: str
    minus: str | None = None
    """Another method. The bounds are then of the margin over it."""
    at_least: float | None = None
    at_most: float | None = None
    was: float | None = None
    """The value when the bounds were set."""
    seeds: dict[str, float] = Field(default_factory=dict)
    """Each seed's value then. Only these seeds are judged, and the bounds are for all of them."""

    @field_validator("metric")
    @classmethod
    def _as_records_spell_it(cls, metric: str) -> str:
        known = [*METRICS, *(group for entry in DATASETS.values() for group in entry.groups)]
        return next((name for name in known if plain(name) == plain(metric)), metric)

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if self.at_least is None and self.at_most is None:
            raise ValueError("it needs at_least or at_most")
        return self

    @property
    def label(self) -> str:
        names = [getattr(self, name) for name in NAMES]
        return " ".join(filter(None, [*names, self.point, self.minus and f"minus {self.minus}"]))

    def matches(self, record: Record) -> bool:
        named = [name for name in NAMES if getattr(self, name) is not None]
        for name in (*named, "rebalance", "point"):
            if spelling(getattr(self, name)) != spelling(getattr(record, name)):
                return False
        actual, wanted = (
            {plain(key): spelling(value) for key, value in flatten({"score_on": "test"} | tree)}
            for tree in (_by_keys_of_set(record), self.settings)
        )
        return all(key in actual and actual[key] == value for key, value in wanted.items())


def _by_keys_of_set(record: Record) -> dict[str, Any]:
    """A record calls its backbone's settings `classifier`."""
    return record.settings | {"backbones": {record.backbone: record.settings.get("classifier")}}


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


def selecting_settings(experiment: Experiment, experiments: Sequence[Experiment]) -> dict[str, Any]:
    """Those that say which question a table answers, and tell it from the folder's others."""
    first = experiment.first
    kind = (first.suite, first.dataset, first.profile)
    firsts = (other.first for other in experiments)
    alike = [question(r) for r in firsts if (r.suite, r.dataset, r.profile) == kind]
    values = dict(flatten(first.settings))
    protocol = recorded_suite(values.get("protocol", first.suite))
    keys = ["score_on", *protocol.key_settings, *differing_keys(alike)]
    chosen = {key: "none" if values[key] is None else values[key] for key in keys if key in values}
    return {key: value for key, value in chosen.items() if (key, value) != ("score_on", "test")}


def checks_for(check: Check, values: dict[int, float]) -> Iterator[Check]:
    """`check` with a bound on the worse side of `values`, unless no result could break that."""
    metric, digits = find_metric(check.metric), digits_of(check.metric)
    mean = fmean(values.values())
    reach = POINTS if metric.digits is None else SHARE * abs(mean)
    if metric.lower_is_better:
        bound = {"at_most": round(mean + reach, digits)}
        can_fail = mean + reach < 100
    else:
        bound = {"at_least": round(mean - reach, digits)}
        can_fail = mean - reach > 0 or bool(check.minus)
    if can_fail:
        seeds = {str(seed): round(value, digits + 1) for seed, value in values.items()}
        yield check.changed(**bound, was=round(mean, digits), seeds=seeds)


def unbounded_checks(row: Row, experiment: Experiment, settings: dict[str, Any]) -> list[Check]:
    """One for each of the row's cells, and one for its margin over vanilla."""
    names = {name: getattr(row.first, name) for name in (*NAMES, "point")}
    cells: list[tuple[str, str | None]] = [(metric, None) for metric in experiment.columns]
    if (row.first.method, row.first.rebalance) != ("vanilla", None):
        cells.append((row.first.headline, "vanilla"))
    return [
        Check.model_construct(**names, settings=settings, metric=metric, minus=minus)
        for metric, minus in cells
    ]


def thresholds_text(checks: Sequence[Check]) -> str:
    tables = (check.model_dump(exclude_defaults=True) for check in checks)
    return as_toml({"check": [{k: v for k, v in table.items() if v != {}} for table in tables]})
