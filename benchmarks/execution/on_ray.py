"""Carries a schedule out on long-lived workers. Trials go through Ray Tune."""

import time
from collections import Counter
from collections.abc import Callable
from typing import Any

import ray

from benchmarks.execution.failures import Failure
from benchmarks.execution.schedule import Schedule
from benchmarks.execution.workers import Hired, Workers
from benchmarks.graph.goal import Work
from benchmarks.graph.stages import Stage

TICK_SECONDS = 0.05
MOST_ATTEMPTS = 4
"""Of a stage whose worker dies. A stage that raises an error would only raise it again."""


class Driver:
    def __init__(
        self,
        schedule: Schedule,
        workers: Workers,
        on_tick: Callable[[], None],
        on_retry: Callable[[Stage], None],
    ) -> None:
        self.schedule, self.workers = schedule, workers
        self.on_tick, self.on_retry = on_tick, on_retry
        self.queue: list[Work] = []
        """Work that waits for a worker."""
        self.released: list[tuple[Work, Hired]] = []
        """Trials that have one, and wait for Tune."""
        self.calls: dict[Any, tuple[Work, Hired]] = {}
        self.deaths = Counter[Stage]()

    def run(self) -> None:
        if self.wait_for_trial():
            from benchmarks.execution.trials import run_trials  # Tune is slow to import

            run_trials(self)

    def wait_for_trial(self) -> bool:
        """Whether there is one, as opposed to the schedule's being over."""
        while not (self.released or self.schedule.is_over):
            self.tick(TICK_SECONDS)
        return bool(self.released)

    def tick(self, patience: float = 0) -> None:
        if not self.calls:
            time.sleep(patience)
        for call in ray.wait(list(self.calls), timeout=patience)[0] if self.calls else ():
            work, worker = self.calls.pop(call)
            try:
                self.finish(work, worker, ray.get(call))
            except ray.exceptions.RayError as error:
                self.lose(work, worker, error)
        self.queue += self.schedule.start()
        for work, worker in self.workers.assign(self.queue):
            self.queue.remove(work)
            if work.is_trial:
                self.released.append((work, worker))
            else:
                self.calls[worker.actor.run.remote(work.packed())] = (work, worker)
        self.on_tick()

    def finish(self, work: Work, worker: Hired, failure: Failure | None) -> None:
        if failure:
            self.workers.dismiss(worker)  # CUDA's errors, for one, outlast the stage
        else:
            self.workers.release(worker)
        self.schedule.finish(work, failure)

    def lose(self, work: Work, worker: Hired, error: BaseException) -> None:
        stage = next((stage for stage in work.stages if not stage.job.is_done), work.stages[-1])
        if getattr(error, "actor_init_failed", False):  # It would only fail to start again.
            failure = Failure.of(str(error))
            cause = f"its worker could not start ({failure.cause})"
            return self.finish(work, worker, failure._replace(cause=cause))
        self.deaths[stage] += 1
        if self.deaths[stage] == MOST_ATTEMPTS:
            cause = f"its worker died {MOST_ATTEMPTS} times, perhaps for lack of memory"
            return self.finish(work, worker, Failure.of(str(error), cause))
        self.workers.dismiss(worker)
        self.on_retry(stage)
        self.queue.insert(0, work)
