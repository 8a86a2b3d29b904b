"""Plans every subject's tries, and scores them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from statistics import fmean
from typing import Any

from benchmarks.commands.setup import MisfitError, Setup
from benchmarks.config.tree import Tree, nested
from benchmarks.datasets.dataset import Dataset
from benchmarks.graph.stages import Graph
from benchmarks.report.records import Record
from benchmarks.suites.plan import Trial
from benchmarks.suites.trials import SuitePlan, plan_suite
from benchmarks.tuning.spaces import Subject
from methods import registry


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
    subject: Subject, setup: Setup, dataset: Dataset, graph: Graph, count: int, dry_run: bool
) -> list[Try]:
    """`count` of them, unless the space holds fewer that can run."""
    tries = []
    for number, (changes, own) in enumerate(islice(_setups(subject, setup), count), 1):
        plan = plan_suite(own, dataset, graph, dry_run)
        scoring = [trial for trial in plan.trials if bool(trial.rebalance) == bool(own.rebalancers)]
        tries.append(Try(subject, number, changes, plan, scoring))
    return tries


def best_of(tries: Sequence[Try]) -> Try | None:
    """The earliest of the best, so that the profile's settings stay unless they are beaten."""
    scored = (own for own in tries if own.score is not None)
    return max(scored, key=lambda own: own.score or 0, default=None)


def _setups(subject: Subject, setup: Setup) -> Iterator[tuple[Tree, Setup]]:
    """A re-balancer and a backbone's recipe are scored on vanilla, which favours no method."""
    vanilla, entry = registry.method("vanilla"), subject.entry
    is_second_stage = entry is not None and entry.kind == "rebalancer"
    for changes in subject.candidates():
        try:
            own = setup.with_settings(nested(subject.table, changes))
        except MisfitError:
            continue  # Such as a strength that leaves no step to run.
        parts: dict[str, Any] = {
            "methods": [entry if entry and not is_second_stage else vanilla],
            "rebalancers": [entry] if is_second_stage else [],
            "backbones": own.backbones if entry else [subject.name],
        }
        yield changes, replace(own, **parts)
