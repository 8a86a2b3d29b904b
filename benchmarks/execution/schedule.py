"""Decides what runs next. The driver owns the graph, so that no worker ever waits on another."""

from collections.abc import Sequence

from benchmarks.execution.failures import Failure
from benchmarks.graph.goal import Work, in_order
from benchmarks.graph.job import look_again
from benchmarks.graph.stages import Stage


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
