"""Plans a suite, runs what is missing, and reports."""

import os
import shlex
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from shutil import which

from rich.console import Console

from benchmarks.api.folders import Folders
from benchmarks.api.preflight import Preflight, show_plan
from benchmarks.api.trials import TrialRunner
from benchmarks.engine.code import digest
from benchmarks.engine.execute import check_cache
from benchmarks.engine.graph import Targets
from benchmarks.engine.manifest import Manifest
from benchmarks.files import file_name, write_json, write_text
from benchmarks.reporting.charts import sweep_charts
from benchmarks.reporting.experiments import Experiment, experiments
from benchmarks.reporting.formats import markdown, terminal
from benchmarks.reporting.history import note_end, note_start
from benchmarks.reporting.html import gallery_file
from benchmarks.reporting.notes import class_names
from benchmarks.reporting.predictions import confusions, confusions_file
from benchmarks.reporting.recording import UNRUN, make_record
from benchmarks.reporting.records import read_records
from benchmarks.reporting.sheet import draw_sheet, first_images, gallery, mark_of_sheet
from benchmarks.reporting.suite_tables import notes_of, suite_tables
from benchmarks.reporting.table import cell
from benchmarks.reporting.tracking import REMOTE, LiveLog, mirror
from benchmarks.reporting.verdict import verdicts
from benchmarks.suites.plan import plan_suite
from benchmarks.suites.run_spec import RunSpec
from benchmarks.suites.trial import Trial
from methods.data.pools import iter_pool


class SuiteRun:
    """Making one plans the run, and raises InputError if it cannot be carried out."""

    def __init__(self, run: RunSpec, folders: Folders, console: Console) -> None:
        dataset, self.graph = run.open(folders.data_root, folders.cache)
        self.plan = plan_suite(run, dataset, self.graph)
        self.spec, self.trials = self.plan.run, self.plan.trials
        self.out, self.console = folders.out, console
        # Seed by seed, so that whole rows come early. Within a seed, the slowest methods go first.
        order = sorted(
            self.trials, key=lambda t: (run.seeds.index(t.seed), -run.methods.index(t.method))
        )
        self.runner = TrialRunner([(trial, self.plan) for trial in order], self.out)
        self.targets = self.runner.targets
        self.preflight = Preflight(self.spec, self.graph, self.targets, console)
        self.table = self.runner.table
        firsts = (t for t in self.trials if t.seed == run.seeds[0] and not t.rebalance)
        self.unrun_records = [make_record(trial, self.plan, UNRUN) for trial in firsts]
        self.shown_notes: list[str] = []

    def carry_out(self) -> bool:
        """Shows the plan, and then runs it or estimates it. Returns whether nothing failed."""
        self.show_plan()
        if self.spec.execution.dry_run:
            self.preflight.show_estimate()
            return True
        if self.spec.execution.download_only:
            self.preflight.download()
            return True
        return run_all([self])

    def show_plan(self) -> None:
        run, machine = self.spec, self.preflight.machine
        (experiment,) = experiments(self.unrun_records)
        self.shown_notes = notes_of(experiment)
        lists = {
            "Methods": [entry.title for entry in run.methods],
            "Second stages": [entry.title for entry in run.rebalancers],
            "Backbones": list(dict.fromkeys(t.backbone for t in self.trials if t.backbone)),
            "Seeds": list(map(str, run.seeds)),
        }
        lines = [f"{name}: {', '.join(items)}." for name, items in lists.items() if items]
        stages = f"{len(self.preflight.stages)} of {len(self.targets.lineage)} stages to run"
        lines += run.difference_notes()
        lines.append(class_names(self.plan.dataset.train))
        lines += [*self.shown_notes, f"Work: {len(self.trials)} trials, {stages}, {machine}."]
        title = f"{run.suite.name} on {run.dataset.title}, profile {run.profile}"
        show_plan(self.console, title, lines)

    def run(self) -> bool:
        """Returns whether every trial succeeded."""
        self.preflight.get_ready()
        with closing(LiveLog(self.out)) as log:

            def announce(trial: Trial) -> None:
                self._announce(trial)
                if not self.spec.execution.in_process:
                    log.add(self.runner.records[trial])

            succeeded = self.runner.run(self.graph, self.console, announce)
        self._report()
        return succeeded

    def _announce(self, trial: Trial) -> None:
        (alone,) = experiments([record := self.runner.records[trial]])
        shown = {name: title for name, title in alone.columns.items() if name in record.metrics}
        scores = (f"{shown[name]} {cell([record.metrics[name]], name).text}" for name in shown)
        who = " · ".join(filter(None, (record.title, trial.backbone, f"seed {trial.seed}")))
        self.console.print(f"{who:<38} {'  '.join(scores)}")

    def _sheets(self, experiment: Experiment) -> list[Path]:
        """One for each pool's method, from the first seed that finished; and a sweep's charts."""
        sheets: dict[str, Path] = {}
        stem = self.out / "sheets" / self.table
        for trial in self.trials:
            name = trial.method.lead.name
            path = stem.with_name(f"{stem.name}-{file_name(name)}.png")
            if name not in sheets and self._draw_sheet(trial, path):
                sheets[name] = path
        for chart in sweep_charts(experiment):
            sheets[chart.x_label] = stem.with_name(f"{stem.name}-{chart.x_label}.svg")
            write_text(sheets[chart.x_label], chart.svg())
        return list(sheets.values())

    def _draw_sheet(self, trial: Trial, path: Path) -> bool:
        """Returns whether the trial has a sheet. To draw one reads the whole list of its pool."""
        if not (trial.pool and trial.pool.job.is_done):
            return False
        title = f"{trial.method.lead.title} on {self.spec.dataset.title}"
        title += f", profile {self.spec.profile}, seed {trial.seed}"
        pool, tiles = trial.pool, gallery_file(self.out, trial.pool.key)
        mark = digest(repr((title, pool.key, Manifest.read(pool.folder).version)))
        if mark_of_sheet(path) == mark and tiles.exists():
            return True
        check_cache(Targets([pool], read=[pool]), self.console)
        if not pool.job.is_done:
            return False
        shown = first_images(trial.train, iter_pool(pool.folder))
        write_json(tiles, gallery(trial.train, shown))
        draw_sheet(title, trial.train, shown, path, mark)
        return True

    def _keep_confusions(self, experiment: Experiment) -> None:
        """The pictures are stored now, since the photos may have moved by the time of a report."""
        trials = {record.id: trial for trial, record in self.runner.records.items()}
        for row in (row for row in experiment.rows if row.first.outcomes and not row.has_failed):
            pairs = confusions(self.runner.answers(trials[r.id]) for r in row.records.values())
            write_json(confusions_file(self.out, row.latest), {"seeds": row.seeds, "pairs": pairs})

    def _report(self) -> None:
        say = self.console.print
        found = experiments([self.runner.records[trial] for trial in self.trials])
        tables = [table for experiment in found for table in suite_tables(experiment)]
        shown = [
            replace(t, notes=[n for n in t.notes if n not in self.shown_notes]) for t in tables
        ]
        say(("\n" if self.preflight.stages else "") + terminal(shown))
        write_text(table := self.out / "tables" / f"{self.table}.md", markdown(tables))
        say(f"Table:   {table}")
        for sheet in self._sheets(found[0]):
            say(f"Sheet:   {sheet}")
        self._keep_confusions(found[0])
        say(f"Records: {self.out / 'records'}")
        command = [python_command(), "-m", "benchmarks"]
        say(f"Report:  {shlex.join([*command, 'report', str(self.out), '--format', 'html'])}")
        log_to_mlflow(self.out, self.spec, self.console)
        say()
        for verdict in verdicts(found[0]):
            say(verdict, style="bold")


def log_to_mlflow(out: Path, run: RunSpec, console: Console) -> None:
    if run.execution.in_process:
        console.print("MLflow:  not used. The next run without --in-process logs these records.")
    elif problem := mirror(out, read_records(out)):
        text = f"MLflow:  logging failed ({problem}). The next run logs these records too."
        console.print(text, style="yellow")
    elif os.environ.get(REMOTE):
        console.print(f"MLflow:  logged to {REMOTE}")
    else:
        command = [python_command(), "-m", "benchmarks", "ui", str(out)]
        console.print(f"MLflow:  {shlex.join(command)}")


def run_all(runs: Sequence[SuiteRun]) -> bool:
    """Runs them as one entry in the history of their `out`. Returns whether all succeeded."""
    note_start(runs[0].out, {record.cell for run in runs for record in run.unrun_records})
    succeeded = [run.run() for run in runs]
    note_end(runs[0].out)
    return all(succeeded)


def python_command() -> str:
    """This interpreter as the user would type it, whether or not its environment is active."""
    if which("python") == sys.executable:
        return "python"
    path = Path(sys.executable)
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
