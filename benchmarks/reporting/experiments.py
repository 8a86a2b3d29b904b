"""Sorts records into tables and rows. Records of different inputs or code never share a cell."""

import json
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

from benchmarks.datasets.catalogue import DATASETS
from benchmarks.reporting.records import TITLES, Record
from benchmarks.stages.metrics import METRICS
from benchmarks.suites.registry import SUITES, recorded_suite
from benchmarks.suites.suite import Suite
from benchmarks.suites.tree import flatten
from methods.errors import few

Provenance = Mapping[str, Any]
Comparison = Callable[[Provenance, Provenance], Iterator[str]]
SHARED = ("protocol", "score_on", "test_images_per_class", "longtail", "own_data")
"""With its suite's settings, these decide which table a record is in. Others tell rows apart."""
ORDER = {name: number for number, name in enumerate(TITLES)}
STAND_INS = {
    "miniature-sdxl": "SDXL",
    "miniature-clip": "CLIP",
    "random-qwen": "Qwen2.5-VL",
    "random-clip-vit": "CLIP",
    "random-dinov2": "DINOv2",
}
STAND_IN_MARK = " (stand-in)"


@dataclass(frozen=True, eq=False)
class Row:
    title: str
    records: Mapping[int, Record]
    """Each seed's record, which may be a failure."""
    age: int
    """0 for the row that was run last."""
    latest: Record

    @cached_property
    def first(self) -> Record:
        return self.records[min(self.records)]

    @cached_property
    def seeds(self) -> tuple[int, ...]:
        return tuple(sorted(self.records))

    @cached_property
    def has_failed(self) -> bool:
        return any(record.error for record in self.records.values())

    @cached_property
    def is_stand_in(self) -> bool:
        """Whether a generator that knows only drawn birds made its pool of photos."""
        generator = self.first.settings.get("generator") or {}
        return generator.get("model") in STAND_INS and self.first.dataset != "aviary"

    @property
    def label(self) -> str:
        """Its title as tables and charts show it."""
        return self.title + STAND_IN_MARK if self.is_stand_in else self.title

    def values(self, metric: str) -> list[float | None]:
        return [self.records[seed].metrics.get(metric) for seed in self.seeds]

    def mean(self, metric: str) -> float | None:
        numbers = [value for value in self.values(metric) if value is not None]
        return fmean(numbers) if len(numbers) == len(self.records) else None

    @property
    def seconds(self) -> float:
        """The worker-seconds of one seed, with all that the trial shares with others."""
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
        images = {"held-out": "held-out training images of ", "validation": "validation images of "}
        where = f"{images.get(first.score_on, '')}{first.title_of('dataset')}"
        where += f", profile {first.profile}"
        title = f"{first.titles.get('suite') or recorded_suite(first.suite).title} on {where}"
        return f"{title} ({self.label})" if self.label else title

    @cached_property
    def columns(self) -> dict[str, str]:
        """The heading of each metric that its table shows, by the metric's name."""
        first = self.first
        groups = DATASETS[first.dataset].groups if first.dataset in DATASETS else {}
        named = first.columns or columns_of(*suites_of(first), groups)
        had = {metric for row in self.rows for r in row.records.values() for metric in r.metrics}
        shown = {name: title for name, title in named.items() if name in had or not had}
        if first.headline in named:
            return shown
        return {first.headline: METRICS[first.headline].title} | shown

    @cached_property
    def seeds(self) -> tuple[int, ...]:
        """Those that most rows have. Only rows with just these are ranked."""
        tally = Counter(row.seeds for row in self.rows)
        return max(tally, key=lambda seeds: (tally[seeds], len(seeds)))

    @cached_property
    def outdated(self) -> dict[Row, list[str]]:
        """The rows that would be computed again if they ran now, each with the reasons."""
        return self._unlike_the_latest(_other_code_or_weights)

    @cached_property
    def made_otherwise(self) -> dict[Row, list[str]]:
        """Those, and the rows of other library versions, which the cache would still serve."""
        return self._unlike_the_latest(_other_code_or_weights, _other_libraries)

    def _unlike_the_latest(self, *comparisons: Comparison) -> dict[Row, list[str]]:
        finished = sorted((row for row in self.rows if not row.latest.error), key=lambda r: r.age)
        found = {}
        for row in finished:
            pair = (row.latest.provenance, finished[0].latest.provenance)
            if differences := [text for compare in comparisons for text in compare(*pair)]:
                found[row] = differences
        return found

    @cached_property
    def _plain(self) -> dict[Hashable, list[Row]]:
        plain = (row for row in sorted(self.rows, key=lambda r: r.age) if not row.first.rebalance)
        return grouped(plain, lambda row: (row.first.method, row.first.backbone))

    def counterparts(self, row: Row, method: str) -> list[Row]:
        """That method's rows with the same classifier and, where both have one, the same pool.

        The latest comes first.
        """
        return [
            other
            for other in self._plain.get((method, row.first.backbone), ())
            if _same_settings(row.first, other.first, ("classifier", "vlm", "pool"))
        ]

    def reference(self, row: Row, method: str) -> Row | None:
        """The latest of `counterparts` with which it can be compared."""
        for other in self.counterparts(row, method):
            if other is not row and not other.has_failed and {*row.seeds} & {*other.seeds}:
                return other
        return None


def columns_of(
    suite: Suite[Any], protocol: Suite[Any], groups: Mapping[str, str]
) -> dict[str, str]:
    """`groups` are the headings of the groups in the dataset's shifted test."""
    names = suite.columns_for(protocol, groups)
    return {name: groups.get(name) or METRICS[name].title for name in names}


def suites_of(record: Record) -> tuple[Suite[Any], Suite[Any]]:
    """Its suite, and the protocol that this ran on."""
    return recorded_suite(record.suite), recorded_suite(
        record.settings.get("protocol", record.suite)
    )


def grouped[T](items: Iterable[T], key: Callable[[T], Hashable]) -> dict[Hashable, list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def experiments(records: Sequence[Record]) -> list[Experiment]:
    """`records` have the latest last."""
    ages = {id(record): age for age, record in enumerate(reversed(records))}
    found = []
    for kind in grouped(records, lambda r: (r.suite, r.dataset, r.profile)).values():
        tables = list(grouped(kind, lambda r: json.dumps(question(r), sort_keys=True)).values())
        for label, table in zip(_table_labels([t[-1] for t in tables]), tables, strict=True):
            trials = grouped(table, lambda r: (r.backbone, r.method, r.rebalance, r.point))
            rows = [row for same in trials.values() for row in _rows(same, ages)]
            superseded = len(table) - sum(len(row.records) for row in rows)
            found.append(Experiment(label, sorted(rows, key=row_order), superseded))
    order = {name: number for number, name in enumerate(SUITES)}
    return sorted(found, key=lambda one: (order.get(one.first.suite, len(order)), one.title))


def question(record: Record) -> dict[str, Any]:
    """What all the records of one table have in common."""
    keys = [*SHARED, *(suite.table for suite in suites_of(record))]
    given = {key: record.settings.get(key) for key in keys}
    for table in ("own_data", "longtail"):  # A setting that is not in use must not part two tables.
        values = (given[table] or {}).items()
        given[table] = {k: v for k, v in values if v is not None and v is not False} or None
    given["data"] = record.provenance.get("data")
    return {key: value for key, value in given.items() if value is not None}


def differing_keys(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    flat = [dict(flatten(tree)) for tree in settings]
    keys = sorted({key for values in flat for key in values})
    return [key for key in keys if any(values.get(key) != flat[0].get(key) for values in flat)]


def _rows(records: Sequence[Record], ages: Mapping[int, int]) -> Iterator[Row]:
    """One method's rows. An edit of a file, a model or the code supersedes the row before it."""
    latest: list[Record] = []
    members: dict[Hashable, dict[int, Record]] = {}
    for record in reversed(records):
        if not any(_takes_the_place_of(later, record) for later in latest):
            latest.append(record)
            members[_identity(record)] = {}
        lead = next((later for later in latest if _identity(later) == _identity(record)), None)
        if lead and _pool_is_unchanged(record, lead):
            members[_identity(lead)].setdefault(record.seed, record)
    latest.reverse()
    for change, lead in zip(_labels([lead.settings for lead in latest]), latest, strict=True):
        title = f"{lead.title} ({change})" if change else lead.title
        yield Row(title, members[_identity(lead)], ages[id(lead)], lead)


def _identity(record: Record) -> tuple[Hashable, Hashable]:
    """A digest of all its inputs but the seed, and one of its code."""
    known = record.provenance
    if "inputs" in known:
        return known["inputs"], known.get("code")
    # Releases up to 0.3.2 stated only the settings, and one digest of the code and the models.
    code = known.get("recipe") or (known.get("commit"), known.get("precision"))
    return json.dumps(record.settings, sort_keys=True), code


def _takes_the_place_of(later: Record, earlier: Record) -> bool:
    return _identity(later)[0] == _identity(earlier)[0] or _same_settings(later, earlier)


def _same_settings(one: Record, other: Record, keys: Sequence[str] | None = None) -> bool:
    """Whether they agree in all settings, or in those of `keys` that both have."""
    ours, theirs = one.settings, other.settings
    if keys:
        ours, theirs = (
            {k: s[k] for k in keys if k in ours and k in theirs} for s in (ours, theirs)
        )
    if one.provenance.get("version") == other.provenance.get("version"):
        return ours == theirs
    return agree(ours, theirs)


def agree(one: Any, other: Any) -> bool:
    """Whether settings are equal but for those that only one has, as when a release adds one."""
    if isinstance(one, dict) and isinstance(other, dict):
        return all(agree(one[key], other[key]) for key in one.keys() & other.keys())
    return bool(one == other)


def _pool_is_unchanged(record: Record, latest: Record) -> bool:
    """Whether its folder of another tool's images was still the same when `latest` ran."""
    if not (then := record.provenance.get("folders")):
        return True
    now, seed = latest.provenance["folders"], str(record.seed)
    for key in (seed, "all"):
        if key in now["digests"]:
            return bool(now["digests"][key] == then["digests"].get(key))
    return bool(now["place"] == then["place"])  # The user has cleared that seed's folder away.


def _other_code_or_weights(ours: Provenance, theirs: Provenance) -> Iterator[str]:
    if ours.get("harness") != theirs.get("harness"):
        release = ours.get("version")
        since = f" (release {release})" if release != theirs.get("version") else ""
        yield f"other code for the classifier{since}"
    if ours.get("precision") != theirs.get("precision"):
        yield f"{ours.get('precision')} in place of {theirs.get('precision')}"
    for name, weights in ours.get("weights", {}).items():
        if theirs.get("weights", {}).get(name, weights) != weights:
            yield f"other weights of {name}"


def _other_libraries(ours: Provenance, theirs: Provenance) -> Iterator[str]:
    for name, version in ours.get("libraries", {}).items():
        if (other := theirs.get("libraries", {}).get(name, version)) != version:
            yield f"{name} {version} in place of {other}"


def _table_labels(records: Sequence[Record]) -> list[str]:
    """The user's datasets of one name are told apart by their places."""
    questions = [question(record) for record in records]
    places = [record.provenance.get("source") for record in records]
    if all(places) and len(set(places)) == len({asked.get("data") for asked in questions}):
        questions = [q | {"data": place} for q, place in zip(questions, places, strict=True)]
    return _labels(questions)


def _labels(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    """Each one's values of the settings in which they differ."""
    keys = differing_keys(settings)
    flat = (dict(flatten(tree)) for tree in settings)
    labels = [few((f"{key} = {values.get(key)}" for key in keys), 3) for values in flat]
    if len(set(labels)) < len(labels):
        labels = [f"{label}; variant {number}" for number, label in enumerate(labels, 1)]
    return labels


def method_order(name: str) -> tuple[list[int], str]:
    """A combination comes after its first method, and plug-ins after all built-in ones."""
    return [ORDER.get(part, len(ORDER)) for part in name.split("+")], name


def row_order(row: Row) -> tuple[Any, ...]:
    """As in the paper, the re-balanced rows come after the plain ones."""
    first, last = row.first, len(ORDER)
    pool = first.settings.get("pool", {}) if first.point else {}
    return (
        *(first.backbone, bool(first.rebalance), method_order(first.method)),
        *(pool.get("synthetic_fraction", 0), pool.get("multiplier", 0)),
        *(ORDER.get(first.rebalance or "", last), row.title),
    )
