"""`run`: plan a suite, run what is missing, and report."""

import os
import shlex
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from shutil import which

from rich.console import Console

from benchmarks.commands.ledger import Ledger
from benchmarks.commands.preflight import Preflight
from benchmarks.commands.setup import Setup
from benchmarks.execution.failures import Failure
from benchmarks.files import file_name, write_json, write_text
from benchmarks.report.answer import verdicts
from benchmarks.report.charts import sweep_charts
from benchmarks.report.experiments import Experiment, experiments
from benchmarks.report.formats import markdown, terminal
from benchmarks.report.history import note_end, note_start
from benchmarks.report.html import gallery_file
from benchmarks.report.recording import make_record
from benchmarks.report.records import read_records
from benchmarks.report.sheet import draw_sheet, first_images, gallery
from benchmarks.report.suite_tables import notes_of, suite_tables
from benchmarks.report.table import cell
from benchmarks.report.tracking import REMOTE, mirror
from benchmarks.suites.catalogue import METRICS
from benchmarks.suites.plan import Trial
from benchmarks.suites.trials import plan_suite
from methods.data.pools import iter_pool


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
        self.plan = plan_suite(setup, dataset, self.graph, dry_run)
        self.out, self.console = out, console
        self.setup, self.trials = self.plan.setup, self.plan.trials
        # Seed by seed, so that whole rows come early; in a seed, the slowest methods start first.
        order = sorted(
            self.trials,
            key=lambda t: (setup.seeds.index(t.seed), -setup.methods.index(t.method)),
        )
        self.ledger = Ledger([(trial, self.plan) for trial in order], out)
        self.goal = self.ledger.goal
        self.preflight = Preflight(self.setup, self.graph, self.goal, console)
        self.table = self.ledger.table
        self.dry_run = dry_run
        firsts = (t for t in self.trials if t.seed == setup.seeds[0] and not t.rebalance)
        self.outline = [make_record(trial, self.plan, Failure("", "")) for trial in firsts]
        """The first seed's records as they are before any work."""
        self.said: list[str] = []
        """The notes that the plan has shown."""

    def carry_out(self) -> bool:
        """Show the plan, and then run it or estimate it. Whether nothing failed."""
        self.show_plan()
        if self.dry_run:
            self.preflight.show_estimate()
        return self.dry_run or run_all([self])

    def show_plan(self) -> None:
        setup, machine, say = self.setup, self.graph.machine, self.console.print
        second = [entry.title for entry in setup.rebalancers]
        backbones = [
            name for name in dict.fromkeys(trial.backbone for trial in self.trials) if name
        ]
        to_run, stages = len(self.preflight.stages), self.goal.lineage
        (outline,) = experiments(self.outline)
        self.said = notes_of(outline)
        say(
            f"Plan: {setup.suite.name} on {setup.dataset.title}, profile {setup.profile}",
            style="bold",
        )
        for line in (
            f"Methods: {', '.join(entry.title for entry in setup.methods)}.",
            *[f"Second stages: {', '.join(second)}."] * bool(second),
            f"Backbones: {', '.join(backbones)}. " * bool(backbones)
            + f"Seeds: {', '.join(map(str, setup.seeds))}.",
            *self.said,
            f"Work: {len(self.trials)} trials, {to_run} of {len(stages)} stages to run, {machine}.",
        ):
            say(f"  {line}")
        say()

    def run(self) -> bool:
        """Whether every trial succeeded."""
        self.preflight.get_ready()
        succeeded = self.ledger.run(self.graph, self.console, self._announce)
        self._report()
        return succeeded

    def _announce(self, trial: Trial) -> None:
        (alone,) = experiments([record := self.ledger.records[trial]])
        shown = (metric for metric in alone.columns if metric in record.metrics)
        scores = (f"{METRICS[m]} {cell([record.metrics[m]], m).text}" for m in shown)
        who = " · ".join(filter(None, (record.title, trial.backbone, f"seed {trial.seed}")))
        self.console.print(f"{who:<38} {'  '.join(scores)}")

    def _sheets(self, experiment: Experiment) -> list[Path]:
        """One for each pool's method, from the first seed that finished; and a sweep's charts."""
        sheets: dict[str, Path] = {}
        setup, stem = self.setup, self.out / "sheets" / self.table
        for trial in self.trials:
            if trial.pool and trial.pool.job.is_done and (name := trial.method.name) not in sheets:
                sheets[name] = stem.with_name(f"{stem.name}-{file_name(name)}.png")
                title = f"{trial.method.title} on {setup.dataset.title}, profile {setup.profile}"
                title += f", seed {trial.seed}"
                shown = first_images(trial.train, iter_pool(trial.pool.job.folder))
                draw_sheet(title, trial.train, shown, sheets[name])
                write_json(gallery_file(self.out, trial.pool.key), gallery(trial.train, shown))
        for chart in sweep_charts(experiment):
            sheets[chart.x_label] = stem.with_name(f"{stem.name}-{chart.x_label}.svg")
            write_text(sheets[chart.x_label], chart.svg())
        return list(sheets.values())

    def _report(self) -> None:
        say, own = self.console.print, [self.ledger.records[trial] for trial in self.trials]
        found = experiments(own)
        tables = [table for experiment in found for table in suite_tables(experiment)]
        shown = [replace(t, notes=[n for n in t.notes if n not in self.said]) for t in tables]
        say("\n" * bool(self.preflight.stages) + terminal(shown))
        write_text(table := self.out / "tables" / f"{self.table}.md", markdown(tables))
        say(f"Table:   {table}")
        for sheet in self._sheets(found[0]):
            say(f"Sheet:   {sheet}")
        say(f"Records: {self.out / 'records'}")
        command = [python_command(), "-m", "benchmarks"]
        say(f"Report:  {shlex.join([*command, 'report', str(self.out), '--format', 'html'])}")
        log_to_mlflow(self.out, self.console)
        say()
        for verdict in verdicts(found[0]):
            say(verdict, style="bold")


def log_to_mlflow(out: Path, console: Console) -> None:
    if problem := mirror(out, read_records(out)):
        text = f"MLflow:  logging failed ({problem}). The next run logs these records too."
        console.print(text, style="yellow")
    elif os.environ.get(REMOTE):
        console.print(f"MLflow:  logged to {REMOTE}")
    else:
        command = [python_command(), "-m", "benchmarks", "ui", str(out)]
        console.print(f"MLflow:  {shlex.join(command)}")


def run_all(runs: Sequence[SuiteRun]) -> bool:
    """Runs that share their `out`, as one entry of its history. Whether every trial succeeded."""
    note_start(runs[0].out, {record.cell for run in runs for record in run.outline})
    succeeded = [run.run() for run in runs]
    note_end(runs[0].out)
    return all(succeeded)


def python_command() -> str:
    """This interpreter as the user would type it, whether or not its environment is active."""
    if which("python") == sys.executable:
        return "python"
    path = Path(sys.executable)
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
