"""Runs planned trials, and stores each one's record as soon as it has ended."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from rich.console import Console

from benchmarks.execution.failures import Failure
from benchmarks.execution.run import execute
from benchmarks.graph.goal import Goal
from benchmarks.graph.stages import Graph
from benchmarks.graph.store import add_results
from benchmarks.report.recording import make_record
from benchmarks.report.records import Record, mark_used, table_name
from benchmarks.suites.plan import Trial
from benchmarks.suites.trials import SuitePlan


class Ledger:
    def __init__(self, trials: Sequence[tuple[Trial, SuitePlan]], out: Path) -> None:
        """`trials` are in the order in which they should start, and belong in one table."""
        self.plans, self.out = dict(trials), out
        read = [stage for trial in self.plans for stage in trial.recorded]
        self.goal = Goal([trial.stages for trial in self.plans], read)
        self.records: dict[Trial, Record] = {}

    @cached_property
    def table(self) -> str:
        """Its records' `run_name`. This reads the cache, so ask only once that has been audited."""
        trial, plan = next(iter(self.plans.items()))
        return table_name(self.out, make_record(trial, plan, Failure("", "")))

    def run(self, graph: Graph, console: Console, announce: Callable[[Trial], None]) -> bool:
        """Whether nothing failed. `announce` hears of each trial that this run finishes."""

        def on_finish() -> None:
            for trial in self._record_finished():
                announce(trial)

        add_results(graph.cache, self.out)
        self._record_finished()
        failures = execute(self.goal, graph, console, on_finish)
        on_finish()
        for trial in (trial for trial in self.plans if trial not in self.records):
            behind = (stage for end in trial.recorded for stage in end.missing())
            own = (
                Failure(f"{stage.label}: {failures[stage].cause}", failures[stage].log)
                for stage in behind
                if stage in failures
            )
            self._record(trial, next(own, Failure.of("it did not run")))
        mark_used(self.out, self.records.values())
        return not failures

    def _record_finished(self) -> list[Trial]:
        waiting = (trial for trial in self.plans if trial not in self.records)
        finished = [trial for trial in waiting if all(s.job.is_done for s in trial.recorded)]
        for trial in finished:
            self._record(trial)
        return finished

    def _record(self, trial: Trial, failure: Failure | None = None) -> None:
        record = make_record(trial, self.plans[trial], failure, self.table)
        self.records[trial] = record.save(self.out)
