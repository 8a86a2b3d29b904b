"""Decides what runs next. The driver owns the graph, so that no worker ever waits on another."""

from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.graph.stages import Stage, in_order


@dataclass(frozen=True, eq=False)
class Work:
    """Stages that one worker runs in order: a shared stage alone, or a whole trial."""

    stages: tuple[Stage, ...]
    is_trial: bool

    @property
    def slots(self) -> int:
        return max(stage.job.replicas for stage in self.stages)

    @property
    def needs(self) -> set[Stage]:
        return {up for stage in self.stages for up in stage.inputs}.difference(self.stages)


def missing_work(trials: Sequence[Sequence[Stage]], others: Sequence[Stage] = ()) -> list[Work]:
    """What is not cached yet, with each trial's shared stages just ahead of it."""
    owned = {stage for trial in trials for stage in trial}
    work: dict[Stage, Work] = {}
    seen, missing = set[Stage](), set[Stage]()
    for stages in [*trials, *([stage] for stage in others)]:
        missing.update(new := in_order(stages[-1:], lambda s: not s.job.is_done, seen))
        work |= {stage: Work((stage,), is_trial=False) for stage in new if stage not in owned}
        if own := tuple(stage for stage in stages if stage in owned and stage in missing):
            work.setdefault(own[-1], Work(own, is_trial=True))
    return list(work.values())


class Schedule:
    """Hands out work in the given order, as its inputs appear and slots come free."""

    def __init__(self, work: Sequence[Work], slots: int) -> None:
        self.waiting, self.slots = list(work), slots
        self.running: list[Work] = []
        self.ended = 0
        self.failures: dict[Stage, str] = {}
        """The error of each stage that failed. What depended on it is dropped."""
        self._unfinished = {stage for item in work for stage in item.stages}
        self._needs = {item: item.needs for item in work}

    @property
    def is_over(self) -> bool:
        return not self.waiting and not self.running

    def start(self) -> list[Work]:
        started = []
        for work in list(self.waiting):
            if self._unfinished.isdisjoint(self._needs[work]):
                # Nothing overtakes ready work, or a wide training might wait for ever.
                if sum(item.slots for item in [*self.running, work]) > self.slots:
                    break
                self.waiting.remove(work)
                self.running.append(work)
                started.append(work)
        return started

    def finish(self, work: Work, error: str | None = None) -> None:
        self.running.remove(work)
        self.ended += 1
        self._unfinished -= {stage for stage in work.stages if stage.job.is_done}
        if failed := [stage for stage in work.stages if not stage.job.is_done]:
            self.failures[failed[0]] = error or "Its output never reached the cache."
            lost = set(failed)
            for stage in in_order(self._unfinished, self._unfinished.__contains__):
                if not lost.isdisjoint(stage.inputs):
                    lost.add(stage)
            self.waiting = [item for item in self.waiting if lost.isdisjoint(item.stages)]
