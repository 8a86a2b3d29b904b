"""`run`: plan a suite, run what is missing, and report."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from shutil import which

from rich.console import Console

from benchmarks.commands.options import Setup
from benchmarks.commands.preflight import Preflight
from benchmarks.execution.run import execute
from benchmarks.execution.schedule import missing_work
from benchmarks.files import write_text
from benchmarks.report.recording import losses, make_record
from benchmarks.report.records import Record
from benchmarks.report.sheet import draw_sheet
from benchmarks.report.summary import outcome_notes, protocol_notes
from benchmarks.report.table import COLUMNS, LongTailTable, cell
from benchmarks.report.tracking import log_suite
from benchmarks.suites.plan import SeedPlan, Trial, held_out
from methods.data.pools import read_pool
from methods.entry import Entry


class SuiteRun:
    def __init__(
        self,
        setup: Setup,
        *,
        suite: str,
        backbones: Sequence[str],
        rebalancers: Sequence[Entry],
        data_root: Path,
        out: Path,
        cache: Path,
        console: Console,
    ) -> None:
        self.setup, self.suite, self.out, self.console = setup, suite, out, console
        self.name = f"{suite}-{setup.dataset.name}-{setup.profile}"
        dataset, self.graph = setup.open(data_root, cache)
        test = held_out(dataset, setup.config)
        plans = [SeedPlan(self.graph, setup.config, dataset, seed) for seed in setup.seeds]
        self.trials = [
            trial
            for plan in plans
            for backbone in backbones
            for method in setup.methods
            if method.kind != "learner" or backbone == backbones[0]  # it brings its own
            for trial in plan.trials(method, backbone, rebalancers, test)
        ]
        # Seed by seed, so that whole rows come early; in a seed, the slowest methods start first.
        order = sorted(
            self.trials,
            key=lambda t: (setup.seeds.index(t.seed), -setup.methods.index(t.method)),
        )
        self.work = missing_work([trial.stages for trial in order])
        self.preflight = Preflight(setup, self.graph, self.work)
        self.notes = protocol_notes(self.trials, test, setup.config)
        self.records: dict[Trial, Record] = {}

    def show_plan(self) -> None:
        setup, machine, say = self.setup, self.graph.machine, self.console.print
        stages = {stage for trial in self.trials for stage in trial.result.lineage()}
        to_run = sum(len(work.stages) for work in self.work)
        say(f"Plan: {self.suite} on {setup.dataset.title}, profile {setup.profile}", style="bold")
        for line in (
            f"Methods: {', '.join(dict.fromkeys(trial.title for trial in self.trials))}.",
            f"Backbones: {', '.join(dict.fromkeys(trial.backbone for trial in self.trials))}. "
            f"Seeds: {', '.join(map(str, setup.seeds))}.",
            *self.notes,
            f"Work: {len(self.trials)} trials, {to_run} of {len(stages)} stages to run, {machine}.",
        ):
            say(f"  {line}")
        say()

    def run(self) -> bool:
        """Whether every trial succeeded."""
        self.preflight.get_ready(self.console)
        self._record_finished(announce=False)
        succeeded = execute(self.work, self.graph.machine, self.console, self._record_finished)
        self._record_finished()
        self._report()
        return succeeded

    def _record_finished(self, announce: bool = True) -> None:
        setup = self.setup
        for trial in self.trials:
            if trial not in self.records and trial.result.job.is_done:
                names = {"suite": self.suite, "dataset": setup.dataset.name}
                record = make_record(trial, setup.config, profile=setup.profile, **names)
                self.records[trial] = record.save(self.out)
                if announce:
                    scores = (f"{name} {cell([record.metrics[k]])}" for k, name in COLUMNS.items())
                    who = f"{trial.title} · {trial.backbone} · seed {trial.seed}"
                    self.console.print(f"{who:<38} {'  '.join(scores)}")

    def _table(self) -> LongTailTable:
        rows: dict[tuple[str, str], list[Record | None]] = {}
        # As in the paper, the re-balanced rows come after the plain ones.
        for trial in sorted(self.trials, key=lambda t: (t.backbone, t.rebalance is not None)):
            rows.setdefault((trial.backbone, trial.title), []).append(self.records.get(trial))
        title = (
            f"Long-tail accuracy (%) on {self.setup.dataset.title}, profile {self.setup.profile}: "
            "measured, mean ± standard deviation over seeds"
        )
        return LongTailTable(title, rows, [*self.notes, *outcome_notes(rows)])

    def _sheets(self) -> list[Path]:
        """One for each method with a pool, from the first seed that finished."""
        sheets: dict[Entry, Path] = {}
        for trial in self.trials:
            if trial.pool and trial.pool.job.is_done and trial.method not in sheets:
                path = self.out / "sheets" / f"{self.name}-{trial.method.name}.png"
                title = (
                    f"{trial.method.title} on {self.setup.dataset.title}, "
                    f"profile {self.setup.profile}, seed {trial.seed}"
                )
                draw_sheet(title, trial.train, read_pool(trial.pool.job.folder), path)
                sheets[trial.method] = path
        return list(sheets.values())

    def _report(self) -> None:
        table, say = self._table(), self.console.print
        say(f"\n{table.title}" if self.work else table.title, style="bold")
        say(table.for_terminal(), soft_wrap=False)
        for note in table.notes:
            say(note, style="dim")
        write_text(markdown := self.out / "tables" / f"{self.name}.md", table.markdown())
        sheets = self._sheets()
        say(f"\nTable:   {markdown}")
        for sheet in sheets:
            say(f"Sheet:   {sheet}")
        if self.records:
            say(f"Records: {self.out / 'records'}")
            curves = {record.id: losses(trial) for trial, record in self.records.items()}
            log_suite(self.out, self.name, curves, list(self.records.values()), [markdown, *sheets])
            command = [python_command(), "-m", "benchmarks", "ui", str(self.out)]
            say(f"MLflow:  {shlex.join(command)}")


def python_command() -> str:
    """This interpreter as the user would type it, whether or not its environment is active."""
    if which("python") == sys.executable:
        return "python"
    path = Path(sys.executable)
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
