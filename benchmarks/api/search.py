"""Plans and scores every subject's tries, and gathers the best settings for `--config`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import islice
from statistics import fmean
from typing import Any

from benchmarks.datasets.dataset import Dataset
from benchmarks.engine.graph import Graph
from benchmarks.reporting.records import Record
from benchmarks.suites.config import given_layers
from benchmarks.suites.plan import SuitePlan, plan_suite
from benchmarks.suites.run_spec import MisfitError, RunSpec
from benchmarks.suites.search_space import Subject
from benchmarks.suites.tree import Tree, merge, nested
from benchmarks.suites.trial import Trial
from methods import registry

OF_THE_SEARCH = ("score_on", "search", "test_images_per_class")
"""Settings that must not carry over into a run on the test."""


@dataclass(eq=False)
class Try:
    """One subject with one candidate's settings, on every seed."""

    subject: Subject
    number: int
    changes: Tree
    plan: SuitePlan
    trials: Sequence[Trial]
    """Those of the plan that score it."""
    score: float | None = field(default=None, init=False)
    """The mean of their headline metric, once all of them have one."""

    @property
    def layer(self) -> Tree:
        """Its changes as a layer of settings."""
        return nested(self.subject.table, self.changes) if self.changes else {}

    def take_score(self, records: Mapping[Trial, Record]) -> None:
        found = [records[trial].metrics.get(self.plan.headline) for trial in self.trials]
        scores = [score for score in found if score is not None]
        self.score = fmean(scores) if len(scores) == len(found) else None


def plan_tries(
    subject: Subject, run: RunSpec, dataset: Dataset, graph: Graph, count: int
) -> list[Try]:
    """Plans `count` tries, unless the space holds fewer that can run."""
    tries = []
    for number, (changes, changed) in enumerate(islice(_candidate_runs(subject, run), count), 1):
        plan = plan_suite(changed, dataset, graph)
        scoring = [t for t in plan.trials if bool(t.rebalance) == bool(changed.rebalancers)]
        tries.append(Try(subject, number, changes, plan, scoring))
    return tries


def best_of(tries: Sequence[Try]) -> Try | None:
    """The earliest of the best, so that the profile's settings stay unless they are beaten."""
    scored = (attempt for attempt in tries if attempt.score is not None)
    return max(scored, key=lambda attempt: attempt.score or 0, default=None)


def _candidate_runs(subject: Subject, run: RunSpec) -> Iterator[tuple[Tree, RunSpec]]:
    """A re-balancer and a backbone's recipe are scored on vanilla, which favours no method."""
    vanilla, entry = registry.method("vanilla"), subject.entry
    is_second_stage = entry is not None and entry.kind == "rebalancer"
    for changes in subject.candidates():
        try:
            changed = run.with_settings(nested(subject.table, changes))
        except MisfitError:
            continue  # Such as a strength that leaves no step to run.
        parts: dict[str, Any] = {
            "methods": [entry if entry and not is_second_stage else vanilla],
            "rebalancers": [entry] if is_second_stage else [],
            "backbones": changed.backbones if entry else [subject.name],
        }
        yield changes, replace(changed, **parts)


def tuned_settings(run: RunSpec, searches: Sequence[Sequence[Try]]) -> Tree:
    """The user's settings, then each subject's best, and the budgets for tables to state.

    `run` is as the user gave it. Each of `searches` has the tries of one subject.
    """
    given = given_layers(run.config, run.file, run.assignments)
    tree = {key: value for key, value in given.items() if key not in OF_THE_SEARCH}
    chosen = [(best, len(tries)) for tries in searches if (best := best_of(tries))]
    tree = reduce(merge, (best.layer for best, _ in chosen), tree)
    # A method that inherits another's settings keeps those with which it was scored.
    together = run.with_settings(tree).config
    for best, _ in chosen:
        if entry := best.subject.entry:
            dumps = (c.of(entry).model_dump(mode="json") for c in (best.plan.run.config, together))
            if kept := _differences(*dumps):
                tree = merge(tree, {entry.name: kept})
    budgets = dict(tree.get("tuned") or {})
    for best, count in chosen:
        # A search that starts from an earlier one's file adds to that one's budget.
        earlier = budgets.get(best.subject.name) or {}
        seeds = sorted({*run.seeds, *earlier.get("seeds", ())})
        place = f"{run.suite.name} on {run.dataset.title}"
        tries = count + earlier.get("tries", 0)
        budgets[best.subject.name] = {"tries": tries, "seeds": seeds, "on": place}
    return tree | {"tuned": budgets}


def _differences(wanted: Mapping[str, Any], actual: Mapping[str, Any]) -> Tree:
    found = {}
    for key, value in wanted.items():
        if value != actual.get(key):
            both = isinstance(value, dict) and isinstance(actual.get(key), dict)
            found[key] = _differences(value, actual[key]) if both else value
    return found
