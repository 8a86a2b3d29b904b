"""Holds the latest results against floors, ceilings and margins between methods."""

import json
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from statistics import fmean

from benchmarks.reporting.experiments import Experiment, Row, experiments, question
from benchmarks.reporting.history import Run, read_history
from benchmarks.reporting.records import FAILURES, RECORDS, last_used, read_records
from benchmarks.reporting.table import Cell, Table, digits_of
from benchmarks.reporting.thresholds import (
    NAMES,
    Check,
    checks_for,
    selecting_settings,
    spelling,
    unbounded_checks,
)
from methods.errors import InputError

COLUMNS = ("At least", "At most", "Was", "Now", "Moved", "Run", "Result")


class NoValue(Exception):
    """A cell cannot be judged. It has a verdict, such as `MISSING`, and perhaps a note on why."""

    def __init__(self, verdict: str, note: str = "") -> None:
        self.verdict, self.note = verdict, note


class Gate:
    """The results in one folder."""

    def __init__(self, out: Path) -> None:
        has_results = any(any(out.glob(f"{kind}/*.json")) for kind in (RECORDS, FAILURES))
        self.experiments = experiments(read_records(out)) if has_results else []
        self.history, self.used = read_history(out), last_used(out)
        self._runs: dict[str, int] = {}
        """The number of each run that has been judged, by its description."""

    def judge(self, checks: Sequence[Check]) -> tuple[Table, bool]:
        """A line for each cell that a check matches, and whether all of them hold."""
        lines, notes = [], list[str]()
        for check in checks:
            cells = list(self._latest(check))
            if not cells:
                lines.append(((check.label, check.metric), _cells(check, None, "", "MISSING")))
            for experiment, row in cells:
                try:
                    bounded, now = _on_its_seeds(check, self._values(check, experiment, row))
                    verdict = _verdict(bounded, now)
                except NoValue as problem:
                    bounded, now, verdict = check, None, problem.verdict
                    notes.append(problem.note)
                label = check.changed(**{name: getattr(row.first, name) for name in NAMES}).label
                label += f" ({experiment.label})" if experiment.label else ""
                run = str(self._runs.setdefault(self._run_of(row), len(self._runs) + 1))
                lines.append(((label, check.metric), _cells(bounded, now, run, verdict)))
        passed = sum(cells[-1].text == "ok" for _, cells in lines)
        notes[:0] = (f"Run {number}: {run}" for run, number in self._runs.items())
        notes = [note for note in dict.fromkeys(notes) if note]
        title = f"{passed} of {len(lines)} checks hold"
        table = Table(title, ("Cell", "Metric"), COLUMNS, lines, notes)
        return table, passed == len(lines)

    def new_checks(self) -> list[Check]:
        """A bound for every cell, and for each row's margin over vanilla."""
        checks: list[Check] = []
        for experiment, row in self._latest(None):
            settings = selecting_settings(experiment, self.experiments)
            for check in unbounded_checks(row, experiment, settings):
                try:
                    checks += checks_for(check, self._values(check, experiment, row))
                except NoValue as problem:
                    if problem.verdict != "MISSING":
                        raise InputError(f"No bounds were written. {problem.note}") from None
        if not checks:
            raise InputError("There is no result to put bounds on. Name the folder of --out.")
        return sorted(checks, key=lambda check: (check.label, check.metric, str(check.settings)))

    def _latest(self, check: Check | None) -> Iterator[tuple[Experiment, Row]]:
        """Every table counts. Of its rows that differ only in their settings, the latest does."""
        rows = ((experiment, row) for experiment in self.experiments for row in experiment.rows)
        latest: dict[Hashable, tuple[Experiment, Row]] = {}
        for experiment, row in sorted(rows, key=lambda pair: pair[1].age):
            record = row.latest
            if check is None or check.matches(record):
                # A dataset that was edited where it lies takes the place of what it was.
                table = question(record) | {"data": record.provenance.get("source")}
                names = (getattr(record, name) for name in (*NAMES, "point"))
                latest.setdefault((json.dumps(table, sort_keys=True), *names), (experiment, row))
        return iter(latest.values())

    def _values(self, check: Check, experiment: Experiment, row: Row) -> dict[int, float]:
        """The value that the check bounds, for each seed."""
        scores = self._scores(check.metric, experiment, row)
        if not check.minus:
            return scores
        methods = {spelling(other.first.method): other.first.method for other in experiment.rows}
        others = experiment.counterparts(row, methods.get(spelling(check.minus), ""))
        if not others or others[0] is row:
            raise NoValue("MISSING")
        theirs = self._scores(check.metric, experiment, others[0])
        if not scores.keys() <= theirs.keys():
            raise NoValue("MISSING", f"{others[0].title} lacks some seeds of {row.title}.")
        return {seed: scores[seed] - theirs[seed] for seed in scores}

    def _scores(self, metric: str, experiment: Experiment, row: Row) -> dict[int, float]:
        if run := self._unfinished_since(row):
            raise NoValue(
                "STALE",
                f"A later run was refused or stopped, or is still going: {run.command} "
                f"({_minute(run.started)}). Let a run of these cells finish.",
            )
        if row.has_failed:
            raise NoValue("FAILED", f"A seed of {row.title} failed.")
        if row in experiment.outdated:
            differences = "; ".join(experiment.outdated[row])
            raise NoValue("OUTDATED", f"{row.title} was made with {differences}. Run it again.")
        values = dict(zip(row.seeds, row.values(metric), strict=True))
        if None in values.values():
            raise NoValue("MISSING")
        return {seed: value for seed, value in values.items() if value is not None}

    def _unfinished_since(self, row: Row) -> Run | None:
        """A run that may have been meant to replace this row."""
        for run in reversed(self.history):
            covers = run.cells is None or row.latest.cell in run.cells
            if covers and not run.is_finished and run.started > self.used.get(row.latest.id, ""):
                return run
        return None

    def _run_of(self, row: Row) -> str:
        record = row.latest
        used = self.used.get(record.id) or record.provenance.get("created", "")
        runs = [run for run in self.history if record.cell in (run.cells or ())]
        runs = [run for run in runs if run.is_finished and run.started <= used]
        commit = record.provenance.get("commit")
        parts = [
            _minute(used),
            commit and f"first made at commit {commit}",
            f"seeds {', '.join(map(str, row.seeds))}",
            runs and runs[-1].command,
        ]
        return "; ".join(str(part) for part in parts if part)


def _on_its_seeds(check: Check, values: dict[int, float]) -> tuple[Check, float]:
    """The mean, and the check as it would have been written for the seeds that both have."""
    if not check.seeds:
        return check, fmean(values.values())
    shared = [seed for seed in values if str(seed) in check.seeds]
    if not shared:
        seeds = ", ".join(check.seeds)
        raise NoValue("OTHER SEEDS", f"Some bounds are for the seeds {seeds}. Run one of those.")
    shift = fmean(check.seeds[str(seed)] for seed in shared) - fmean(check.seeds.values())
    numbers = {name: getattr(check, name) for name in ("at_least", "at_most", "was")}
    moved = {name: value + shift for name, value in numbers.items() if value is not None}
    return check.changed(**moved), fmean(values[seed] for seed in shared)


def _verdict(check: Check, now: float) -> str:
    if check.at_least is not None and now < check.at_least:
        return "TOO LOW"
    if check.at_most is not None and now > check.at_most:
        return "TOO HIGH"
    return "ok"


def _cells(check: Check, now: float | None, run: str, verdict: str) -> list[Cell]:
    digits = digits_of(check.metric)
    values = (check.at_least, check.at_most, check.was, now)
    cells = [Cell("" if value is None else f"{value:.{digits}f}", value) for value in values]
    moved = "" if now is None or check.was is None else f"{now - check.was:+z.{digits}f}"
    return [*cells, Cell(moved), Cell(run), Cell(verdict)]


def _minute(time: str) -> str:
    return time and time[:16].replace("T", " ") + " UTC"
