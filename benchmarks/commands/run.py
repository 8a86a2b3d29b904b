"""`run`: plan a suite, run what is missing, and report."""

import shlex
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from shutil import which

from rich.console import Console

from benchmarks.commands.preflight import Preflight
from benchmarks.commands.setup import Setup
from benchmarks.execution.run import execute
from benchmarks.execution.schedule import missing_work
from benchmarks.files import file_name, write_text
from benchmarks.graph.stages import in_order
from benchmarks.report.recording import losses, make_record
from benchmarks.report.records import Record, sweep_point
from benchmarks.report.sheet import draw_sheet
from benchmarks.report.summary import outcome_notes, protocol_notes
from benchmarks.report.table import SuiteTable, cell
from benchmarks.report.tracking import log_suite
from benchmarks.suites.catalogue import METRICS
from benchmarks.suites.plan import SeedPlan, Trial, exam_for
from benchmarks.suites.settings import PoolSettings
from benchmarks.suites.splits import completed, is_lopsided
from benchmarks.suites.sweep import sweep_points
from methods.data.pools import iter_pool
from methods.entry import Entry


class SuiteRun:
    def __init__(
        self,
        setup: Setup,
        *,
        data_root: Path,
        out: Path,
        cache: Path,
        dry_run: bool,
        console: Console,
    ) -> None:
        dataset, self.graph = setup.open(data_root, cache, dry_run=dry_run)
        protocol, config = setup.protocol, setup.config
        config = config.changed(longtail=completed(config.longtail, dataset.train, protocol))
        self.setup, self.out, self.console = replace(setup, config=config), out, console
        self.name = file_name(f"{setup.suite.name}-{setup.dataset.name}-{setup.profile}")
        points: Sequence[PoolSettings | None] = [None]
        if setup.suite.name == "sweep":
            # One pool, of which each point takes a part.
            points = sweep_points(config.pool, config.sweep)
            config = config.changed(pool=max([config.pool, *points], key=lambda p: p.multiplier))
        plans = [SeedPlan(self.graph, config, dataset, seed, protocol) for seed in setup.seeds]
        if config.score_on == "held-out":
            exams = [plan.held_out() for plan in plans]
            self.name += "-held-out"
        else:
            exams = [exam_for(dataset, protocol, config, self.graph)] * len(plans)
        self.trials = [
            trial
            for plan, exam in zip(plans, exams, strict=True)
            for backbone in setup.backbones
            for method in setup.methods
            if method.kind != "learner" or backbone == setup.backbones[0]  # it brings its own
            for point in (points if method.kind == "synthesizer" else [None])
            for trial in plan.trials(method, backbone, setup.rebalancers, exam, point)
        ]
        self.headline, self.columns = protocol.headline, protocol.columns
        self.notes = [*protocol_notes(self.trials, exams[0].images, self.setup), *dataset.notes]
        own_is_lopsided = setup.dataset.source and any(
            is_lopsided(s.counts) for s in (dataset.train, dataset.test)
        )
        if own_is_lopsided or config.score_on == "held-out":
            self.headline, self.columns = "balanced", ("balanced", *self.columns)
            self.notes.append("Classes differ in size, so the headline is the mean over them.")
        # Seed by seed, so that whole rows come early; in a seed, the slowest methods start first.
        order = sorted(
            self.trials,
            key=lambda t: (setup.seeds.index(t.seed), -setup.methods.index(t.method)),
        )
        self.work = missing_work([trial.stages for trial in order])
        self.preflight = Preflight(self.setup, self.graph, self.work)
        self.records: dict[Trial, Record] = {}

    def _title(self, trial: Trial) -> str:
        title, mixing = trial.method.title, trial.pool_settings
        if mixing and self.setup.suite.name == "sweep":
            title += f", {sweep_point(mixing.multiplier, mixing.synthetic_fraction)}"
        return title + (f" + {trial.rebalance.title}" if trial.rebalance else "")

    def show_plan(self) -> None:
        setup, machine, say = self.setup, self.graph.machine, self.console.print
        stages = in_order((trial.result for trial in self.trials), lambda stage: True)
        second = [entry.title for entry in setup.rebalancers]
        to_run = sum(len(work.stages) for work in self.work)
        say(
            f"Plan: {setup.suite.name} on {setup.dataset.title}, profile {setup.profile}",
            style="bold",
        )
        for line in (
            f"Methods: {', '.join(entry.title for entry in setup.methods)}.",
            *([f"Second stages: {', '.join(second)}."] if second else []),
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
        for trial in self.trials:
            if trial not in self.records and trial.result.job.is_done:
                record = make_record(trial, self.setup, self.headline)
                self.records[trial] = record.save(self.out)
                if announce:
                    scores = (f"{METRICS[k]} {cell([record.metrics[k]])}" for k in self.columns)
                    who = f"{self._title(trial)} · {trial.backbone} · seed {trial.seed}"
                    self.console.print(f"{who:<38} {'  '.join(scores)}")

    def _table(self) -> SuiteTable:
        setup, rows = self.setup, dict[tuple[str, str], list[Record | None]]()
        # As in the paper, the re-balanced rows come after the plain ones.
        for trial in sorted(self.trials, key=lambda t: (t.backbone, t.rebalance is not None)):
            rows.setdefault((trial.backbone, self._title(trial)), []).append(
                self.records.get(trial)
            )
        data = (
            "held-out training images of " * (setup.config.score_on == "held-out")
            + setup.dataset.title
        )
        title = (
            f"{setup.suite.title} accuracy (%) on {data}, profile {setup.profile}: "
            "measured, mean ± standard deviation over seeds"
        )
        return SuiteTable(title, self.columns, rows, [*self.notes, *outcome_notes(rows)])

    def _sheets(self) -> list[Path]:
        """One for each method with a pool, from the first seed that finished."""
        sheets: dict[Entry, Path] = {}
        for trial in self.trials:
            if trial.pool and trial.pool.job.is_done and trial.method not in sheets:
                path = self.out / "sheets" / f"{self.name}-{file_name(trial.method.name)}.png"
                title = (
                    f"{trial.method.title} on {self.setup.dataset.title}, "
                    f"profile {self.setup.profile}, seed {trial.seed}"
                )
                draw_sheet(title, trial.train, iter_pool(trial.pool.job.folder), path)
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
        if self.setup.suite.name == "sweep":
            from benchmarks.report.sweep_plot import draw_sweep  # imports matplotlib

            sheets.append(self.out / "sheets" / f"{self.name}.png")
            draw_sweep(table.title, table.rows, self.setup.config.pool, sheets[-1])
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
