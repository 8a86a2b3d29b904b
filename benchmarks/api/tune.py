"""Gives every method the same number of tries, scored on validation data."""

import json
import shlex
from collections.abc import Sequence

from rich.console import Console

from benchmarks.api.folders import Folders
from benchmarks.api.preflight import Preflight, show_plan
from benchmarks.api.run import log_to_mlflow
from benchmarks.api.search import Try, best_of, plan_tries, tuned_settings
from benchmarks.api.trials import TrialRunner
from benchmarks.engine.local_ray import prepare_ray
from benchmarks.files import write_text
from benchmarks.reporting.formats import markdown, terminal
from benchmarks.reporting.notes import protocol_notes
from benchmarks.reporting.table import FAILED, Cell, Table
from benchmarks.stages.metrics import METRICS
from benchmarks.suites.backbones import TEMPLATE
from benchmarks.suites.config import as_toml, load_config
from benchmarks.suites.run_spec import RunSpec
from benchmarks.suites.search_space import Subject, refuse_unknown_spaces
from benchmarks.suites.tree import flatten
from benchmarks.suites.trial import Trial
from methods import registry
from methods.errors import InputError, few

TUNED = "tuned.toml"


class TuneRun:
    def __init__(
        self, run: RunSpec, folders: Folders, console: Console, *, tries: int, classifier: bool
    ) -> None:
        """With `classifier`, each backbone's recipe is tuned first, and then the methods."""
        self.given, self.tries, self.out, self.console = run, tries, folders.out, console
        if combined := next((entry for entry in run.methods if entry.parts), None):
            raise InputError(f"Tune the parts of {combined.name} by themselves. It takes theirs.")
        self.run = _on_validation(run)
        refuse_unknown_spaces(run.config, registry.entries())
        self.backbones = _backbones(self.run) if classifier else []
        self.methods = [
            Subject.of_method(entry, run.config) for entry in (*run.methods, *run.rebalancers)
        ]
        if not any(subject.space for subject in (*self.backbones, *self.methods)):
            raise InputError(
                "There is nothing to tune. Name a method that has settings, or add --classifier. "
                "A plug-in declares its `search_space` in its settings."
            )
        if not run.execution.cluster:
            prepare_ray()  # The search imports Ray before any is started.
        self.dataset, self.graph = self.run.open(folders.data_root, folders.cache)

    def carry_out(self) -> bool:
        """Shows the plan, and then runs it or estimates it. Returns whether nothing failed."""
        # The methods are planned now too, so that a fault in them shows before any work.
        recipes = self._plan(self.backbones, self.run)
        methods = self._plan(self.methods, self.run)
        every = [*recipes, *methods]
        preflight = Preflight(self.run, self.graph, self._runner(every).targets, self.console)
        self._show_plan(every, preflight)
        if self.run.execution.dry_run:
            preflight.show_estimate()
            return True
        preflight.get_ready()
        succeeded = True
        if recipes:
            succeeded = self._run(recipes)
            layers = (best.layer for tries in recipes if (best := best_of(tries)))
            methods = self._plan(self.methods, self.run.with_settings(*layers))
        if recipes and methods:  # They have other stages now.
            Preflight(self.run, self.graph, self._runner(methods).targets, self.console).get_ready()
        if methods:
            succeeded &= self._run(methods)
        self._report([*recipes, *methods])
        return succeeded

    def _plan(self, subjects: Sequence[Subject], run: RunSpec) -> list[list[Try]]:
        return [
            plan_tries(subject, run, self.dataset, self.graph, self.tries)
            for subject in subjects
            if subject.space
        ]

    def _runner(self, searches: Sequence[Sequence[Try]]) -> TrialRunner:
        # Try by try, so that an interrupted search has been fair, and the slowest methods first.
        tries = sorted(
            (attempt for s in reversed(searches) for attempt in s),
            key=lambda attempt: attempt.number,
        )
        return TrialRunner(
            [(trial, attempt.plan) for attempt in tries for trial in attempt.plan.trials], self.out
        )

    def _run(self, searches: Sequence[Sequence[Try]]) -> bool:
        runner = self._runner(searches)
        owners = {
            trial: attempt for tries in searches for attempt in tries for trial in attempt.trials
        }

        def announce(trial: Trial) -> None:
            if (attempt := owners.get(trial)) and all(t in runner.records for t in attempt.trials):
                attempt.take_score(runner.records)
                score = "n/a" if attempt.score is None else f"{attempt.score:.1f}"
                self.console.print(
                    f"{f'{attempt.subject.title} · try {attempt.number}':<38} {score}"
                )

        succeeded = runner.run(self.graph, self.console, announce)
        for attempt in set(owners.values()):
            attempt.take_score(runner.records)
        self.table = runner.table
        return succeeded

    def _show_plan(self, searches: Sequence[Sequence[Try]], preflight: Preflight) -> None:
        run, first = self.run, searches[0][0]
        lines = [f"Tries: {self.tries} each. Seeds: {', '.join(map(str, run.seeds))}."]
        lines += protocol_notes(first.trials[0], first.plan)
        lines += (f"{t[0].subject.title}: {few(t[0].subject.space)}." for t in searches)
        if fixed := [subject.title for subject in self.methods if not subject.space]:
            lines.append(f"Nothing to tune: {few(fixed)}.")
        trials = sum(len(attempt.trials) for tries in searches for attempt in tries)
        to_run = len(preflight.stages)
        lines.append(f"Work: {trials} trials, {to_run} stages to run, {preflight.machine}.")
        title = f"tune {run.suite.name} on {run.dataset.title}, profile {run.profile}"
        show_plan(self.console, title, [*self.run.difference_notes(), *lines])

    def _report(self, searches: Sequence[Sequence[Try]]) -> None:
        every, best = self._tables(searches)
        self.console.print("\n" + terminal([best]))
        write_text(tries := self.out / "tables" / f"{self.table}-tries.md", markdown([best, every]))
        write_text(file := self.out / TUNED, as_toml(tuned_settings(self.given, searches)))
        self.console.print(f"Tries:   {tries}")
        log_to_mlflow(self.out, self.run, self.console)
        self.console.print(f"Use the best with: run … --config {shlex.quote(str(file))}")

    def _tables(self, searches: Sequence[Sequence[Try]]) -> tuple[Table, Table]:
        """The table of every try, and that of each subject's best."""
        run, metric = self.run, METRICS[searches[0][0].plan.headline].title
        where = f"{run.suite.name} on validation images of {run.dataset.title}"
        title = f"{metric} in {where}, profile {run.profile}, seeds {few(map(str, run.seeds))}"
        every = [
            ((attempt.subject.title, str(attempt.number), _changes(attempt)), [_score(attempt)])
            for tries in searches
            for attempt in tries
        ]
        bests, notes = [], ["The best of several tries scores a little higher here than it will."]
        for tries in searches:
            name, best = tries[0].subject.title, best_of(tries)
            cells = [Cell(str(len(tries))), _score(tries[0]), _score(best)]
            bests.append(((name, _changes(best) if best else ""), cells))
            if len(tries) < self.tries:
                notes.append(f"{name}: its space holds only {len(tries)}, and all were tried.")
            if failed := sum(attempt.score is None for attempt in tries):
                notes.append(f"{name}: {failed} of its tries gave no score.")
        return (
            Table(f"Every try: {title}", ("Method", "Try", "Changes"), (metric,), every),
            Table(title, ("Method", "Best settings"), ("Tries", "First", "Best"), bests, notes),
        )


def _on_validation(run: RunSpec) -> RunSpec:
    """The user may choose `held-out`, and never the test."""
    if run.config.score_on != "test":
        return run
    return run.with_settings({"score_on": "validation"})


def _backbones(run: RunSpec) -> list[Subject]:
    if not set(run.backbones) & run.config.backbones.keys():
        raise InputError(f"The {run.suite.name} suite has no classifier. Leave out --classifier.")
    # A timm model that the settings do not name takes those of the template.
    named = load_config(run.profile, run.dataset, run.protocol, run.file, run.assignments)
    tables = {name: name if name in named.backbones else TEMPLATE for name in run.backbones}
    if len(set(tables.values())) < len(tables):
        raise InputError("These timm models share backbones.timm. Tune one at a time.")
    return [Subject.of_backbone(name, table, run.config) for name, table in tables.items()]


def _changes(attempt: Try) -> str:
    start = dict(flatten(attempt.subject.start))
    changed = [(key, value) for key, value in flatten(attempt.changes) if start.get(key) != value]
    return ", ".join(f"{key} = {json.dumps(value)}" for key, value in changed) or "as they were"


def _score(attempt: Try | None) -> Cell:
    score = attempt.score if attempt else None
    return FAILED if score is None else Cell(f"{score:.1f}", score)
