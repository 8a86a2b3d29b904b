"""Sets methods against datasets, shot counts and imbalances, in one table for each suite."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

from benchmarks.files import file_name
from benchmarks.reporting.experiments import Experiment, Row, grouped, row_order, suites_of
from benchmarks.reporting.suite_tables import stand_ins
from benchmarks.reporting.table import FAILED, MISSING, Cell, Table, cell
from benchmarks.stages.metrics import METRICS
from benchmarks.suites.longtail import LongTail
from methods.entry import MORE_REAL
from methods.errors import few

Line = tuple[str, str]
"""A row's backbone and label."""


def shots_of(experiment: Experiment) -> int | None:
    return experiment.first.shots


def imbalance_of(experiment: Experiment) -> float | None:
    """The largest class over the smallest, as papers give it. Without a cut it is 1."""
    settings, (_, protocol) = experiment.first.settings, suites_of(experiment.first)
    if not isinstance(protocol, LongTail):
        return None
    return round(1 / (settings.get("longtail", {}).get("imbalance") or 1), 2)


@dataclass(frozen=True)
class Comparison:
    columns: Sequence[Experiment]

    @property
    def name(self) -> str:
        """For its files."""
        first = self.columns[0].first
        scored = "" if first.score_on == "test" else f"-{first.score_on}"
        return file_name(f"{first.suite}-{first.profile}{scored}")

    @property
    def metric(self) -> str:
        titles = (METRICS[column.first.headline].title for column in self.columns)
        return " or ".join(dict.fromkeys(titles))

    @cached_property
    def lines(self) -> dict[Line, list[Row | None]]:
        """Each line's row in each column."""
        every = sorted((row for column in self.columns for row in column.rows), key=row_order)
        found = [{(r.first.backbone, r.label): r for r in column.rows} for column in self.columns]
        lines = dict.fromkeys((row.first.backbone, row.label) for row in every)
        return {line: [rows.get(line) for rows in found] for line in lines}

    def headings(self) -> list[str]:
        """Only what differs between the columns."""
        parts = [
            (
                column.first.title_of("dataset"),
                f"{shots_of(column)}-shot",
                f"imbalance {imbalance_of(column) or 1:g}",
                METRICS[column.first.headline].title,
            )
            for column in self.columns
        ]
        varies = [len(set(values)) > 1 for values in zip(*parts, strict=True)]
        names = [
            ", ".join(p for p, shown in zip(one, varies, strict=True) if shown) for one in parts
        ]
        return [
            name if names.count(name) == 1 else ", ".join(filter(None, (name, column.label)))
            for name, column in zip(names, self.columns, strict=True)
        ]

    def table(self) -> Table:
        cells = {line: [*map(_cell_of, rows), _average(rows)] for line, rows in self.lines.items()}
        for lines in grouped(self.lines, lambda line: line[0]).values():
            for index in range(len(self.columns) + 1):
                rivals = [line for line in lines if self._is_ranked(line, index)]
                means = {line: cells[line][index].mean for line in rivals}
                shown = {line: round(mean, 1) for line, mean in means.items() if mean is not None}
                for line in (line for line in shown if shown[line] == max(shown.values())):
                    cells[line][index] = replace(cells[line][index], is_best=True)
        first = self.columns[0].first
        title = f"{first.titles.get('suite', first.suite)}, profile {first.profile}: measured "
        title += f"{self.metric} on {first.score_on} images, mean ± standard deviation over seeds"
        columns = [*self.headings(), "Avg."]
        return Table(title, ("Backbone", "Method"), columns, list(cells.items()), self._notes())

    def _is_ranked(self, line: Line, index: int) -> bool:
        """The last index is the average's, which needs every column."""
        pairs = list(zip(self.lines[line], self.columns, strict=True))
        return all(
            row
            and row.seeds == column.seeds
            and not (row.is_stand_in or row.first.method.startswith(MORE_REAL))
            for row, column in pairs[index : index + 1] or pairs
        )

    def _notes(self) -> list[str]:
        rows = [row for column in self.columns for row in column.rows]
        seeds = dict.fromkeys(", ".join(map(str, row.seeds)) for row in rows)
        notes = [
            f"Seeds: {'; or '.join(seeds)}. The average needs every column, with the same seeds.",
            "The best mean on each backbone is marked, whether or not its lead is beyond noise. "
            "More real, stand-ins and rows with other seeds are not ranked.",
        ]
        if older := [row.title for column in self.columns for row in column.made_otherwise]:
            notes.append(
                f"Made with other code, weights or libraries: {few(dict.fromkeys(older))}."
            )
        return notes + stand_ins(rows)


def _cell_of(row: Row | None) -> Cell:
    if not row:
        return MISSING
    return FAILED if row.has_failed else cell(row.values(row.first.headline))


def _average(rows: Sequence[Row | None]) -> Cell:
    """Each seed's mean over the columns, so that the deviation is over seeds here too."""
    whole = [row for row in rows if row and row.mean(row.first.headline) is not None]
    if len(whole) < len(rows) or len({row.seeds for row in whole}) > 1:
        return MISSING
    by_seed = zip(*(row.values(row.first.headline) for row in whole), strict=True)
    return cell([fmean(value or 0 for value in values) for values in by_seed])


def comparisons(experiments: Sequence[Experiment]) -> list[Comparison]:
    """One for each suite and profile that has run on several datasets, shots or imbalances."""

    def place(one: Experiment) -> tuple[str, int, float]:
        return one.first.title_of("dataset"), shots_of(one) or 0, imbalance_of(one) or 0

    with_models = (one for one in experiments if one.first.backbone)
    kinds = grouped(with_models, lambda e: (e.first.suite, e.first.profile, e.first.score_on))
    return [Comparison(sorted(k, key=place)) for k in kinds.values() if len(set(map(place, k))) > 1]
