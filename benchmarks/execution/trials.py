"""Ray Tune's part. As under Ray Train, a trial is a small process that directs a worker."""

import logging
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ray
from ray import tune
from ray.tune.search import Searcher

if TYPE_CHECKING:
    from benchmarks.execution.on_ray import Driver
    from benchmarks.execution.workers import Hired
    from benchmarks.graph.goal import Work


class Trial(tune.Trainable):
    def step(self) -> dict[str, Any]:
        worker = ray.get_actor(self.config["worker"])
        return {"done": True, "failure": ray.get(worker.run.remote(self.config["jobs"]))}

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True


def run_trials(driver: "Driver") -> None:
    """Until the schedule is over."""
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    under_way: dict[str, tuple[Work, Hired]] = {}
    # Runs resume from our cache, so Tune's own files stay on this node and need not be kept.
    here = tune.PlacementGroupFactory([{f"node:{ray.util.get_node_ip_address()}": 0.001}])
    with tempfile.TemporaryDirectory(prefix="sca-bench-", ignore_cleanup_errors=True) as storage:
        tune.Tuner(
            tune.with_resources(Trial, here),
            tune_config=tune.TuneConfig(
                search_alg=_Releaser(driver, under_way), num_samples=-1, reuse_actors=True
            ),
            run_config=tune.RunConfig(
                storage_path=storage,
                verbose=0,
                callbacks=[_Watcher(driver, under_way)],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()


class _Hook:
    """Tune pickles its searcher and callbacks to resume from. Ours have nothing worth saving."""

    def __init__(self, driver: "Driver", under_way: dict[str, tuple["Work", "Hired"]]) -> None:
        super().__init__()
        self.driver, self.under_way = driver, under_way

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _Releaser(_Hook, Searcher):
    """Offers Tune a trial only once its inputs exist and it has a worker."""

    def suggest(self, trial_id: str) -> Any:
        # With no trial under way Tune calls no callback, so the shared stages are driven from here.
        if not (self.under_way or self.driver.wait_for_trial()):
            return self.FINISHED
        if not self.driver.released:
            return None
        self.under_way[trial_id] = work, worker = self.driver.released.pop(0)
        return {"label": work.stages[0].label, "worker": worker.name, "jobs": work.packed()}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The watcher hears of it too, along with the error."""

    def get_state(self) -> dict[str, Any]:
        return {}

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()


class _Watcher(_Hook, tune.Callback):
    def on_step_end(self, **info: Any) -> None:
        self.driver.tick()

    def on_trial_complete(self, *, trial: Any, **info: Any) -> None:
        self.driver.finish(*self.under_way.pop(trial.trial_id), trial.last_result["failure"])
        trial.config.pop("jobs")  # Tune keeps every trial to the end

    def on_trial_error(self, *, trial: Any, **info: Any) -> None:
        self.driver.lose(*self.under_way.pop(trial.trial_id), trial.get_error())
