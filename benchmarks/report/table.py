"""A suite's table: a row for each backbone and method, over seeds."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import mean, stdev

from rich import box
from rich.table import Table
from rich.text import Text

from benchmarks.report.records import Record
from benchmarks.suites.catalogue import METRICS

Rows = Mapping[tuple[str, str], Sequence[Record | None]]
"""From backbone and method to a record for each seed, or None where its trial failed."""


def cell(values: Sequence[float | None]) -> str:
    """Mean ± sample standard deviation."""
    numbers = [value for value in values if value is not None]
    if len(numbers) < len(values):
        return "n/a"
    spread = f" ± {stdev(numbers):.1f}" if len(numbers) > 1 else ""
    return f"{mean(numbers):.1f}{spread}"


@dataclass(frozen=True)
class SuiteTable:
    title: str
    columns: Sequence[str]
    rows: Rows
    notes: Sequence[str]

    @property
    def header(self) -> tuple[str, ...]:
        return ("Backbone", "Method", *(METRICS[key] for key in self.columns), "Seeds")

    def _cells(self) -> list[tuple[str, ...]]:
        lines = []
        for names, seeds in self.rows.items():
            records = [record for record in seeds if record]
            if len(records) == len(seeds):
                cells = [cell([record.metrics[key] for record in records]) for key in self.columns]
                lines.append((*names, *cells, str(len(seeds))))
            else:
                # A mean over fewer seeds could not be compared with the other rows.
                failed = ["failed"] * len(self.columns)
                lines.append((*names, *failed, f"{len(records)} of {len(seeds)}"))
        return lines

    def for_terminal(self) -> Table:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for index, name in enumerate(self.header):
            table.add_column(name, justify="left" if index < 2 else "right", overflow="fold")
        for line in self._cells():
            table.add_row(*map(Text, line))
        return table

    def markdown(self) -> str:
        rule = ("---", "---", *["---:"] * (len(self.header) - 2))
        lines = [self.header, rule, *(map(_escape, line) for line in self._cells())]
        table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        notes = "\n".join(f"- {_escape(note)}" for note in self.notes)
        return f"**{_escape(self.title)}**\n\n{table}\n\n{notes}\n"


def _escape(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&])", r"\\\1", text)
