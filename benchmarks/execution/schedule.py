"""Decides what runs next. The driver owns the graph, so that no worker ever waits on another."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from benchmarks.execution.failures import Failure
from benchmarks.graph.job import look_again
from benchmarks.graph.needs import Needs
from benchmarks.graph.stages import Stage, in_order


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

    def follows(self, other: "Work | None") -> bool:
        """Whether a worker that has just done `other` has the right models loaded."""
        return bool(other and other.inputs == self.inputs)

    def packed(self) -> bytes:
        """Only the worker unpacks it, which takes our libraries and any plug-in."""
        return pickle.dumps([stage.job for stage in self.stages])


@dataclass(frozen=True)
class Goal:
    """What a command wants in the cache."""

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


def missing_work(trials: Sequence[Sequence[Stage]], others: Sequence[Stage] = ()) -> list[Work]:
    """What is not cached yet, with each trial's shared stages just ahead of it."""
    owned = {stage for trial in trials for stage in trial}
    work: dict[Stage, Work] = {}
    seen, missing = set[Stage](), set[Stage]()
    for stages in [*trials, *([stage] for stage in others)]:
        missing.update(new := in_order(stages[-1:], lambda s: not s.job.is_done, seen))
        work |= {stage: Work((stage,), is_trial=False) for stage in new if stage not in owned}
        if own := tuple(stage for stage in stages if stage in owned and stage in missing):
            work[own[-1]] = Work(own, is_trial=True)
            missing.difference_update(own)
    return list(work.values())


class Schedule:
    """Hands out work in the given order, as its inputs appear and slots come free."""

    def __init__(self, work: Sequence[Work], slots: int) -> None:
        self.waiting, self.slots = list(work), slots
        self.running: list[Work] = []
        self.ended = 0
        self.failures: dict[Stage, Failure] = {}
        """The error of each stage that failed. What depended on it is dropped."""
        self._unfinished = {stage for item in work for stage in item.stages}

    @property
    def is_over(self) -> bool:
        return not self.waiting and not self.running

    def start(self) -> list[Work]:
        started = []
        for work in list(self.waiting):
            if self._unfinished.isdisjoint(work.inputs):
                # Nothing overtakes ready work, or a wide training might wait for ever.
                if sum(item.slots for item in [*self.running, work]) > self.slots:
                    break
                self.waiting.remove(work)
                self.running.append(work)
                started.append(work)
        return started

    def finish(self, work: Work, failure: Failure | None = None) -> None:
        self.running.remove(work)
        self.ended += 1
        for stage in work.stages:
            look_again(stage.job.folder)
        self._unfinished -= {stage for stage in work.stages if stage.job.is_done}
        if failed := [stage for stage in work.stages if not stage.job.is_done]:
            self.failures[failed[0]] = failure or Failure.of("Its output never reached the cache.")
            lost = set(failed)
            for stage in in_order(self._unfinished, self._unfinished.__contains__):
                if not lost.isdisjoint(stage.inputs):
                    lost.add(stage)
            self.waiting = [item for item in self.waiting if lost.isdisjoint(item.stages)]
