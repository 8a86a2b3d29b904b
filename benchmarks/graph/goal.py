"""What a command wants in the cache, and the work that is still missing for it."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

from benchmarks.graph.audit import audit
from benchmarks.graph.job import run_job
from benchmarks.graph.needs import Needs

if TYPE_CHECKING:
    from benchmarks.graph.stages import Stage


@dataclass(frozen=True, eq=False)
class Work:
    """Stages that one worker runs in order: a shared stage alone, or a whole trial."""

    stages: tuple[Stage, ...]
    is_trial: bool

    @property
    def slots(self) -> int:
        return max(stage.job.replicas for stage in self.stages)

    @cached_property
    def needs(self) -> Needs:
        return Needs.largest(stage.job.needs for stage in self.stages)

    @cached_property
    def inputs(self) -> set[Stage]:
        return {up for stage in self.stages for up in stage.inputs}.difference(self.stages)

    def follows(self, other: Work | None) -> bool:
        """Whether a worker that has just done `other` has the right models loaded."""
        return bool(other and other.inputs == self.inputs)

    def waits_for(self, stages: Collection[Stage]) -> bool:
        return bool(stages) and any(own in stages for own in self.stages[-1].missing())

    def packed(self) -> bytes:
        """Only the worker unpacks it, which takes our libraries and any plug-in."""
        return pickle.dumps([stage.job for stage in self.stages])


@dataclass(frozen=True)
class Goal:
    trials: Sequence[Sequence[Stage]] = ()
    others: Sequence[Stage] = ()

    @property
    def ends(self) -> list[Stage]:
        return [*(trial[-1] for trial in self.trials), *self.others]

    @cached_property
    def lineage(self) -> list[Stage]:
        return in_order(self.ends, lambda stage: True)

    def work(self) -> list[Work]:
        return missing_work(self.trials, self.others)

    def rounds(
        self, check: Callable[[], object], failed: Collection[Stage] = ()
    ) -> Iterator[tuple[list[Work], bool]]:
        """The work to do next and whether it is a repair, until all is done or has `failed`.

        A repair makes missing stages that finished ones were made from. A `check` follows it: if
        one comes out differently, a new classifier must not meet the old one's features.
        """
        while work := [own for own in self.work() if not own.waits_for(failed)]:
            under = {up for stage in self.lineage if stage.job.is_done for up in stage.inputs}
            if repairs := [stage for own in work for stage in own.stages if stage in under]:
                yield missing_work([], repairs), True
                check()
            else:
                yield work, False

    def run_here(self, on_progress: Callable[[Stage], None] = lambda stage: None) -> None:
        """In this process, without Ray. The cache must have been audited."""
        for work, _ in self.rounds(partial(audit, self.lineage)):
            for stage in (stage for own in work for stage in own.stages):
                run_job(stage.job, partial(on_progress, stage))


def missing_work(trials: Sequence[Sequence[Stage]], others: Sequence[Stage] = ()) -> list[Work]:
    """What is not cached yet, with each trial's shared stages just ahead of it."""
    owned = {stage for trial in trials for stage in trial}
    work: dict[Stage, Work] = {}
    seen: set[Stage] = set()
    missing: set[Stage] = set()
    for stages in [*trials, *([stage] for stage in others)]:
        missing.update(new := in_order(stages[-1:], lambda s: not s.job.is_done, seen))
        work |= {stage: Work((stage,), is_trial=False) for stage in new if stage not in owned}
        if own := tuple(stage for stage in stages if stage in owned and stage in missing):
            work[own[-1]] = Work(own, is_trial=True)
            missing.difference_update(own)
    return list(work.values())


def in_order(
    ends: Iterable[Stage], wanted: Callable[[Stage], bool], seen: set[Stage] | None = None
) -> list[Stage]:
    """The `wanted` stages that lead to `ends`, inputs first. Those in `seen` are passed over."""
    seen, order = set() if seen is None else seen, []
    for stage in ends:
        if stage not in seen:
            seen.add(stage)
            if wanted(stage):
                order += [*in_order(stage.inputs, wanted, seen), stage]
    return order
