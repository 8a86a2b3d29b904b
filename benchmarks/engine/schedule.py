"""Which stage starts when, and whether the stages are worth starting Ray for."""

import heapq
from collections.abc import Sequence
from dataclasses import replace

from benchmarks.engine.failures import Failure
from benchmarks.engine.graph import Stage
from benchmarks.engine.job import refresh_listing
from benchmarks.engine.machine import Machine
from benchmarks.engine.source import is_plug_in

RAY_SECONDS = 8
"""About what it takes to start and stop Ray, and for a second process to import the libraries."""
EFFORT_A_SECOND = 3e9
"""Of one core. It is right within a factor of three for the miniatures, ResNets and ViTs."""
IMAGE_SECONDS = 0.02
"""For each image that a stage makes, since a method without a model declares no cost."""


class Schedule:
    """Hands out stages in the given order, as their inputs appear and slots come free.

    No call looks at all the stages, of which a large plan has tens of thousands.
    """

    def __init__(self, stages: Sequence[Stage], slots: int) -> None:
        self.stages, self.slots = stages, slots
        self.running: list[Stage] = []
        self.failures: dict[Stage, Failure] = {}
        # Below, a stage is known by its place in `stages`.
        self._dependants: dict[Stage, list[int]] = {stage: [] for stage in stages}
        self._inputs_to_come = [0] * len(stages)
        for place, stage in enumerate(stages):
            for source in self._dependants.keys() & set(stage.inputs):
                self._dependants[source].append(place)
                self._inputs_to_come[place] += 1
        self._ready = [place for place, count in enumerate(self._inputs_to_come) if not count]

    @property
    def is_over(self) -> bool:
        """What depends on a failed stage never becomes ready."""
        return not (self._ready or self.running)

    def start(self) -> list[Stage]:
        """The stages that may start now, which from here on count as running."""
        started = []
        while self._ready:
            stage = self.stages[self._ready[0]]
            # Nothing overtakes a ready stage, or a replicated training might wait for ever.
            if sum(other.job.replicas for other in [*self.running, stage]) > self.slots:
                break
            heapq.heappop(self._ready)
            self.running.append(stage)
            started.append(stage)
        return started

    def finish(self, stage: Stage, failure: Failure | None = None) -> None:
        self.running.remove(stage)
        refresh_listing(stage.folder)
        if not stage.job.is_done:
            self.failures[stage] = failure or Failure.of("Its output never reached the cache.")
            return
        for place in self._dependants[stage]:
            self._inputs_to_come[place] -= 1
            if not self._inputs_to_come[place]:
                heapq.heappush(self._ready, place)


def machine_for(stages: Sequence[Stage], machine: Machine) -> Machine:
    """The same machine, but in this process if that finishes `stages` sooner than Ray would."""
    if machine.cluster or machine.device == "cuda" or machine.has_chosen_workers:
        return machine
    # A plug-in need not declare its cost, so it may take any time.
    has_plug_in = any(map(is_plug_in, {t for stage in stages for t in stage.job.code.targets}))
    if machine.slots > 1 and (has_plug_in or _seconds_saved(stages, machine.slots) > RAY_SECONDS):
        return machine
    return replace(machine, in_process=True) if machine.replicas == 1 else machine


def _seconds_saved(stages: Sequence[Stage], slots: int) -> float:
    """A guess at the most that so many workers would save. `stages` has inputs first."""
    total, ends = 0.0, dict[Stage, float]()
    for stage in stages:
        made = stage.image_count if stage.spec.is_shard else 0
        seconds = stage.effort / EFFORT_A_SECOND + IMAGE_SECONDS * made
        ends[stage] = seconds + max((ends.get(source, 0) for source in stage.inputs), default=0)
        total += seconds
    return total - max([total / slots, *ends.values()])
