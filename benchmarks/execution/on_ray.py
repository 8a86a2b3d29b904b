"""Carries a schedule out: shared stages as Ray tasks, and trials on Ray Tune."""

import logging
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.search import Searcher

from benchmarks.execution.schedule import Schedule, Work
from benchmarks.graph.job import run_job
from benchmarks.graph.machine import Machine

TICK_SECONDS = 0.1


class Trial(tune.Trainable):
    def step(self) -> dict[str, Any]:
        for job in self.config["jobs"]():
            run_job(job)
        return {"done": True}

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True  # keeps the process, and the libraries that it has loaded, for the next trial


class _Parcel:
    """Carries a trial's jobs past Tune, which would copy and serialise them again and again."""

    def __init__(self, work: Work) -> None:
        self.packed = ray.cloudpickle.dumps([stage.job for stage in work.stages])

    def __call__(self) -> Any:
        return ray.cloudpickle.loads(self.packed)


class Driver:
    def __init__(self, schedule: Schedule, machine: Machine, on_tick: Callable[[], None]) -> None:
        self.schedule, self.on_tick = schedule, on_tick
        self.cpus, self.gpus = machine.threads, int(machine.device == "cuda")
        # An idle actor would hold a GPU, or several slots, that other work is waiting for.
        self.reuse_actors = not self.gpus and machine.replicas == 1
        self.task = ray.remote(max_retries=1)(run_job)
        self.tasks: dict[Any, Work] = {}
        self.released: list[Work] = []
        self.trials: dict[str, Work] = {}

    def run(self) -> None:
        while not self.schedule.is_over:
            self.tick()
            if self.released:
                self._tune()

    def tick(self) -> None:
        if self.tasks:
            for task in ray.wait(list(self.tasks), timeout=TICK_SECONDS)[0]:
                self._collect(task)
        for work in self.schedule.start():
            if work.is_trial:
                self.released.append(work)
            else:
                needs = {"num_cpus": self.cpus * work.slots, "num_gpus": self.gpus * work.slots}
                self.tasks[self.task.options(**needs).remote(work.stages[0].job)] = work
        self.on_tick()

    def _collect(self, task: Any) -> None:
        work = self.tasks.pop(task)
        try:
            ray.get(task)
        except ray.exceptions.RayError as error:
            self.schedule.finish(work, str(error))
        else:
            self.schedule.finish(work)

    def _tune(self) -> None:
        """Run the released trials, and any that are released while those are under way."""
        logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
        # Runs resume from our cache, so Tune's own files need not be kept.
        with tempfile.TemporaryDirectory(prefix="sca-bench-") as storage:
            tune.Tuner(
                tune.with_resources(Trial, partial(_resources, self.cpus, self.gpus)),
                tune_config=tune.TuneConfig(
                    search_alg=_Releaser(self), num_samples=-1, reuse_actors=self.reuse_actors
                ),
                run_config=tune.RunConfig(
                    storage_path=storage,
                    verbose=0,
                    callbacks=[_Watcher(self)],
                    checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                ),
            ).fit()


def _resources(cpus: int, gpus: int, config: dict[str, Any]) -> Any:
    return tune.PlacementGroupFactory(
        [{"CPU": cpus * config["slots"], "GPU": gpus * config["slots"]}]
    )


class _Stateless:
    """Tune pickles its searcher and callbacks to resume from. Ours have nothing worth saving."""

    driver: Driver

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _Releaser(_Stateless, Searcher):
    """Offers Tune a trial only once its inputs exist and a slot is free."""

    def __init__(self, driver: Driver) -> None:
        super().__init__(metric="done", mode="max")
        self.driver = driver

    def suggest(self, trial_id: str) -> Any:
        driver = self.driver
        if driver.released:
            driver.trials[trial_id] = work = driver.released.pop(0)
            return {"label": work.stages[0].label, "slots": work.slots, "jobs": _Parcel(work)}
        # With no trial under way, Tune would block here while its idle actors hold the resources
        # that shared stages need. So it ends, and the driver starts it again for the next trial.
        return None if driver.trials else self.FINISHED

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The watcher hears of it too, along with the error's text."""

    def get_state(self) -> dict[str, Any]:
        return {}

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()


class _Watcher(_Stateless, tune.Callback):
    def __init__(self, driver: Driver) -> None:
        self.driver = driver

    def on_step_end(self, **info: Any) -> None:
        self.driver.tick()

    def on_trial_complete(self, *, trial: Any, **info: Any) -> None:
        self.driver.schedule.finish(self.driver.trials.pop(trial.trial_id))

    def on_trial_error(self, *, trial: Any, **info: Any) -> None:
        self.driver.schedule.finish(self.driver.trials.pop(trial.trial_id), str(trial.get_error()))
