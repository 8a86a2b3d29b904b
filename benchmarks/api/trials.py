"""Runs planned trials, and stores each one's record as soon as it has ended."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from rich.console import Console

from benchmarks.engine.cache import add_results
from benchmarks.engine.execute import execute
from benchmarks.engine.failures import Failure
from benchmarks.engine.graph import Graph, Targets
from benchmarks.reporting.predictions import write_predictions
from benchmarks.reporting.recording import UNRUN, make_record
from benchmarks.reporting.records import Record, mark_used, table_name
from benchmarks.stages.outputs import SCORES
from benchmarks.suites.plan import SuitePlan
from benchmarks.suites.trial import Trial
from methods.data.images import ImageSet


class TrialRunner:
    def __init__(self, trials: Sequence[tuple[Trial, SuitePlan]], out: Path) -> None:
        """`trials` are in the order in which they should start, and belong in one table."""
        self.plans, self.out = dict(trials), out
        self.targets = Targets([stage for trial in self.plans for stage in trial.recorded])
        self.records: dict[Trial, Record] = {}

    @cached_property
    def table(self) -> str:
        """Its records' `run_name`. This reads the cache, so ask only once that has been audited."""
        trial, plan = next(iter(self.plans.items()))
        return table_name(self.out, make_record(trial, plan, UNRUN))

    def run(self, graph: Graph, console: Console, announce: Callable[[Trial], None]) -> bool:
        """Returns whether nothing failed. `announce` is called for each trial that it finishes."""

        def on_finish() -> None:
            for trial in self._record_finished():
                announce(trial)

        add_results(graph.cache, self.out)
        self._record_finished()
        failures = execute(self.targets, graph, console, on_finish)
        on_finish()
        for trial in (trial for trial in self.plans if trial not in self.records):
            failed = next((s for s in Targets(trial.recorded).missing() if s in failures), None)
            if failed:
                cause, log = failures[failed]
                self._record(trial, Failure(f"{failed.label}: {cause}", log))
            else:
                self._record(trial, Failure.of("it did not run"))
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
        self.records[trial] = record = record.save(self.out)
        if not failure and record.outcomes:
            write_predictions(self.out, record, *self.answers(trial))

    def answers(self, trial: Trial) -> tuple[ImageSet, list[int]]:
        """A finished trial's test images, and the class that it gave each."""
        test = self.plans[trial].seeds[trial.seed].test.images
        return test, SCORES.read(trial.result.folder).predictions
