"""Sorts records into tables and rows. Records of different settings never share a cell."""

import json
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any, TypeVar

from benchmarks.config.tree import flatten
from benchmarks.report.records import TITLES, Record
from benchmarks.suites.catalogue import SUITES
from methods.errors import few

T = TypeVar("T")
SHARED = (
    *("protocol", "score_on", "test_images_per_class", "longtail", "fewshot", "own_data"),
    *("quality", "data"),
)
"""What decides the question that a table answers. Other settings only tell its rows apart."""
ORDER = {name: number for number, name in enumerate(TITLES)}


@dataclass(frozen=True, eq=False)
class Row:
    title: str
    records: Mapping[int, Record]
    """By seed, failures too."""
    age: int
    """0 for the row that was run last."""

    @cached_property
    def first(self) -> Record:
        return self.records[min(self.records)]

    @cached_property
    def seeds(self) -> tuple[int, ...]:
        return tuple(sorted(self.records))

    @cached_property
    def has_failed(self) -> bool:
        return any(record.error for record in self.records.values())

    def values(self, metric: str) -> list[float | None]:
        return [self.records[seed].metrics.get(metric) for seed in self.seeds]

    def mean(self, metric: str) -> float | None:
        numbers = [value for value in self.values(metric) if value is not None]
        return fmean(numbers) if len(numbers) == len(self.records) else None

    @property
    def seconds(self) -> float:
        """Of a worker, for one seed, with all that the trial shares with others."""
        return fmean(sum(record.cost["seconds"].values()) for record in self.records.values())


@dataclass(frozen=True, eq=False)
class Experiment:
    """One suite on one dataset and profile."""

    label: str
    """What tells it from others of that kind."""
    rows: Sequence[Row]
    superseded: int

    @property
    def first(self) -> Record:
        return self.rows[0].first

    @property
    def title(self) -> str:
        first = self.first
        held_out = "held-out training images of " * (first.settings.get("score_on") == "held-out")
        where = f"{held_out}{first.title_of('dataset')}, profile {first.profile}"
        return f"{SUITES[first.suite].title} on {where}" + f" ({self.label})" * bool(self.label)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        first = self.first
        named = SUITES[first.suite].columns or SUITES[first.settings["protocol"]].columns
        had = {metric for row in self.rows for r in row.records.values() for metric in r.metrics}
        extra = () if first.headline in named else (first.headline,)
        return (*extra, *(metric for metric in named if metric in had or not had))

    @cached_property
    def seeds(self) -> tuple[int, ...]:
        """Those that most rows have. Only rows with just these are ranked."""
        tally = Counter(row.seeds for row in self.rows)
        return max(tally, key=lambda seeds: (tally[seeds], len(seeds)))

    @cached_property
    def outdated(self) -> set[Row]:
        """Those whose classifier had other code or precision than the latest row's."""
        latest = min(self.rows, key=lambda row: row.age).first.provenance.get("harness")
        return {row for row in self.rows if row.first.provenance.get("harness") != latest}

    @cached_property
    def _plain(self) -> dict[Hashable, list[Row]]:
        plain = (row for row in self.rows if not row.first.rebalance and not row.has_failed)
        return grouped(plain, lambda row: (row.first.method, row.first.backbone))

    def reference(self, row: Row, method: str) -> Row | None:
        """That method's row with the same classifier and, where both have one, the same pool."""
        own = row.first.settings
        for other in self._plain.get((method, row.first.backbone), ()):
            theirs = other.first.settings
            keys = (key for key in ("classifier", "vlm", "pool") if key in own and key in theirs)
            alike = all(own[key] == theirs[key] for key in keys)
            if other is not row and alike and self.outdated.isdisjoint((row, other)):
                return other
        return None


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> dict[Hashable, list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def experiments(records: Sequence[Record]) -> list[Experiment]:
    """`records` have the latest last."""
    ages = {id(record): age for age, record in enumerate(reversed(records))}
    found = []
    for kind in grouped(records, lambda r: (r.suite, r.dataset, r.profile)).values():
        for label, own in _variants(kind, _question):
            rows, superseded = [], 0
            for same in grouped(
                own, lambda r: (r.backbone, r.method, r.rebalance, r.point)
            ).values():
                for change, alike in _variants(same, lambda record: record.settings):
                    # With the same settings, what other code or models gave is out of date.
                    current = {r.seed: r for r in alike if _recipe(r) == _recipe(alike[-1])}
                    superseded += len(alike) - len(current)
                    title = alike[-1].title + f" ({change})" * bool(change)
                    rows.append(Row(title, current, ages[id(alike[-1])]))
            found.append(Experiment(label, sorted(rows, key=_place), superseded))
    return sorted(found, key=lambda one: (list(SUITES).index(one.first.suite), one.title))


def _question(record: Record) -> dict[str, Any]:
    given = record.settings | {"data": record.provenance.get("data")}
    return {key: given[key] for key in SHARED if given.get(key) is not None}


def _recipe(record: Record) -> Hashable:
    known = record.provenance
    return known.get("recipe") or (known.get("commit"), known.get("precision"))


def _variants(
    records: Sequence[Record], settings_of: Callable[[Record], Mapping[str, Any]]
) -> list[tuple[str, list[Record]]]:
    """Those with equal settings, each with the settings in which the groups differ."""
    groups = list(grouped(records, lambda r: json.dumps(settings_of(r), sort_keys=True)).values())
    if len(groups) == 1:
        return [("", groups[0])]
    flat = [dict(flatten(settings_of(group[0]))) for group in groups]
    keys = sorted({key for own in flat for key in own})
    keys = [key for key in keys if any(own.get(key) != flat[0].get(key) for own in flat)]
    labels = [few((f"{key} = {own.get(key)}" for key in keys), 3) for own in flat]
    if len(set(labels)) < len(labels):
        labels = [f"{label}; variant {number}" for number, label in enumerate(labels, 1)]
    return list(zip(labels, groups, strict=True))


def _place(row: Row) -> tuple[Any, ...]:
    """As in the paper, the re-balanced rows come after the plain ones."""
    first, last = row.first, len(ORDER)
    pool = first.settings.get("pool", {}) if first.point else {}
    return (
        *(first.backbone, bool(first.rebalance), ORDER.get(first.method, last), first.method),
        *(pool.get("synthetic_fraction", 0), pool.get("multiplier", 0)),
        *(ORDER.get(first.rebalance or "", last), row.title),
    )
