"""`tune`: as many tries for every method, scored on validation data."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from benchmarks.commands.ledger import Ledger
from benchmarks.commands.preflight import Preflight
from benchmarks.commands.run import log_to_mlflow
from benchmarks.commands.setup import Setup
from benchmarks.config.backbones import TEMPLATE
from benchmarks.config.load import as_toml, load_config
from benchmarks.config.tree import flatten
from benchmarks.execution.local_ray import prepare_ray
from benchmarks.files import write_text
from benchmarks.report.formats import markdown, terminal
from benchmarks.report.summary import protocol_notes
from benchmarks.report.table import FAILED, Cell, Table
from benchmarks.suites.catalogue import METRICS
from benchmarks.suites.plan import Trial
from benchmarks.tuning.search import Try, best_of, plan_tries
from benchmarks.tuning.spaces import Subject, refuse_unknown_spaces
from benchmarks.tuning.tuned import tuned_settings
from methods import registry
from methods.errors import InputError, few

TUNED = "tuned.toml"


class TuneRun:
    def __init__(
        self,
        setup: Setup,
        *,
        tries: int,
        classifier: bool,
        data_root: Path,
        out: Path,
        cache: Path,
        dry_run: bool,
        console: Console,
    ) -> None:
        """With `classifier`, each backbone's recipe is tuned first, and then the methods."""
        self.given, self.tries, self.out = setup, tries, out
        self.dry_run, self.console = dry_run, console
        self.setup = _on_validation(setup)
        refuse_unknown_spaces(setup.config, registry.entries())
        self.backbones = _backbones(self.setup) if classifier else []
        self.methods = [
            Subject.of_method(entry, setup.config) for entry in (*setup.methods, *setup.rebalancers)
        ]
        if not any(subject.space for subject in (*self.backbones, *self.methods)):
            raise InputError(
                "There is nothing to tune. Name a method that has settings, or add --classifier. "
                "A plug-in declares its `search_space` in its settings."
            )
        if not setup.cluster:
            prepare_ray()  # The search imports Ray before any is started.
        self.dataset, self.graph = self.setup.open(data_root, cache, dry_run=dry_run)

    def carry_out(self) -> bool:
        """Whether nothing failed."""
        # The methods are planned now too, so that a fault in them shows before any work.
        recipes, methods = (self._plan(own, self.setup) for own in (self.backbones, self.methods))
        every = [*recipes, *methods]
        preflight = Preflight(self.setup, self.graph, self._ledger(every).goal, self.console)
        self._show_plan(every, len(preflight.stages))
        if self.dry_run:
            preflight.show_estimate()
            return True
        preflight.get_ready()
        succeeded = True
        if recipes:
            succeeded = self._run(recipes)
            layers = (best.layer for tries in recipes if (best := best_of(tries)))
            methods = self._plan(self.methods, self.setup.with_settings(*layers))
        if recipes and methods:  # They have other stages now.
            Preflight(self.setup, self.graph, self._ledger(methods).goal, self.console).get_ready()
        if methods:
            succeeded &= self._run(methods)
        self._report([*recipes, *methods])
        return succeeded

    def _plan(self, subjects: Sequence[Subject], setup: Setup) -> list[list[Try]]:
        return [
            plan_tries(subject, setup, self.dataset, self.graph, self.tries, self.dry_run)
            for subject in subjects
            if subject.space
        ]

    def _ledger(self, searches: Sequence[Sequence[Try]]) -> Ledger:
        # Try by try, so that an interrupted search has been fair, and the slowest methods first.
        tries = sorted((own for s in reversed(searches) for own in s), key=lambda own: own.number)
        return Ledger([(trial, own.plan) for own in tries for trial in own.plan.trials], self.out)

    def _run(self, searches: Sequence[Sequence[Try]]) -> bool:
        ledger = self._ledger(searches)
        owners = {trial: own for tries in searches for own in tries for trial in own.trials}

        def announce(trial: Trial) -> None:
            if (own := owners.get(trial)) and all(t in ledger.records for t in own.trials):
                own.take_score(ledger.records)
                score = "n/a" if own.score is None else f"{own.score:.1f}"
                self.console.print(f"{f'{own.subject.title} · try {own.number}':<38} {score}")

        succeeded = ledger.run(self.graph, self.console, announce)
        for own in set(owners.values()):
            own.take_score(ledger.records)
        self.table = ledger.table
        return succeeded

    def _show_plan(self, searches: Sequence[Sequence[Try]], to_run: int) -> None:
        setup, first = self.setup, searches[0][0]
        title = f"Plan: tune {setup.suite.name} on {setup.dataset.title}, profile {setup.profile}"
        self.console.print(title, style="bold")
        lines = [f"Tries: {self.tries} each. Seeds: {', '.join(map(str, setup.seeds))}."]
        lines += protocol_notes(first.trials[0], first.plan)
        lines += (f"{own[0].subject.title}: {few(own[0].subject.space)}." for own in searches)
        if fixed := [own.title for own in self.methods if not own.space]:
            lines.append(f"Nothing to tune: {few(fixed)}.")
        trials = sum(len(own.trials) for tries in searches for own in tries)
        lines.append(f"Work: {trials} trials, {to_run} stages to run, {self.graph.machine}.")
        self.console.print("".join(f"  {line}\n" for line in lines))

    def _report(self, searches: Sequence[Sequence[Try]]) -> None:
        every, best = self._tables(searches)
        self.console.print("\n" + terminal([best]))
        write_text(tries := self.out / "tables" / f"{self.table}-tries.md", markdown([best, every]))
        write_text(file := self.out / TUNED, as_toml(tuned_settings(self.given, searches)))
        self.console.print(f"Tries:   {tries}")
        log_to_mlflow(self.out, self.console)
        self.console.print(f"Use the best with: run … --config {shlex.quote(str(file))}")

    def _tables(self, searches: Sequence[Sequence[Try]]) -> tuple[Table, Table]:
        """Of every try, and of each subject's best."""
        setup, metric = self.setup, METRICS[searches[0][0].plan.headline]
        where = f"{setup.suite.name} on validation images of {setup.dataset.title}"
        title = f"{metric} in {where}, profile {setup.profile}, seeds {few(map(str, setup.seeds))}"
        every = [
            ((own.subject.title, str(own.number), _changes(own)), [_score(own)])
            for tries in searches
            for own in tries
        ]
        bests, notes = [], ["The best of several tries scores a little higher here than it will."]
        for tries in searches:
            name, best = tries[0].subject.title, best_of(tries)
            cells = [Cell(str(len(tries))), _score(tries[0]), _score(best)]
            bests.append(((name, _changes(best) if best else ""), cells))
            if len(tries) < self.tries:
                notes.append(f"{name}: its space holds only {len(tries)}, and all were tried.")
            if failed := sum(own.score is None for own in tries):
                notes.append(f"{name}: {failed} of its tries gave no score.")
        return (
            Table(f"Every try: {title}", ("Method", "Try", "Changes"), (metric,), every),
            Table(title, ("Method", "Best settings"), ("Tries", "First", "Best"), bests, notes),
        )


def _on_validation(setup: Setup) -> Setup:
    """`held-out` is the user's to choose, and the test never is."""
    if setup.config.score_on != "test":
        return setup
    return setup.with_settings({"score_on": "validation"})


def _backbones(setup: Setup) -> list[Subject]:
    if not set(setup.backbones) & setup.config.backbones.keys():
        raise InputError(f"The {setup.suite.name} suite has no classifier. Leave out --classifier.")
    # A timm model that the settings do not name takes those of the template.
    named = load_config(setup.profile, setup.dataset, setup.protocol, setup.file, setup.assignments)
    tables = {name: name if name in named.backbones else TEMPLATE for name in setup.backbones}
    if len(set(tables.values())) < len(tables):
        raise InputError("These timm models share backbones.timm. Tune one at a time.")
    return [Subject.of_backbone(name, table, setup.config) for name, table in tables.items()]


def _changes(own: Try) -> str:
    start = dict(flatten(own.subject.start))
    changed = [(key, value) for key, value in flatten(own.changes) if start.get(key) != value]
    return ", ".join(f"{key} = {json.dumps(value)}" for key, value in changed) or "as they were"


def _score(own: Try | None) -> Cell:
    return FAILED if own is None or own.score is None else Cell(f"{own.score:.1f}", own.score)
