"""The order in which stages start, and when they get Ray."""

from dataclasses import replace
from random import Random
from types import SimpleNamespace

import pytest

from benchmarks.engine import schedule
from benchmarks.engine.machine import Machine
from benchmarks.engine.schedule import EFFORT_A_SECOND, Schedule, machine_for

TWO_CORES = Machine("cpu", "float32", slots=2, threads=1)


class Planned:
    """All that scheduling knows of a stage."""

    folder, image_count, spec = None, 0, SimpleNamespace(is_shard=False)

    def __init__(self, *inputs, seconds=1, target="benchmarks.stages.classifier:train"):
        self.inputs, self.effort = inputs, seconds * EFFORT_A_SECOND
        code = SimpleNamespace(targets=[target])
        self.job = SimpleNamespace(replicas=1, is_done=False, code=code)


@pytest.mark.parametrize("seed", range(20))
def test_the_earliest_ready_stages_start_and_only_a_failures_dependants_never_do(seed, monkeypatch):
    monkeypatch.setattr(schedule, "refresh_listing", lambda folder: None)
    rng, cached, stages = Random(seed), Planned(), []
    cached.job.is_done = True
    for _ in range(30):
        stages.append(Planned(*rng.choices([cached, *stages], k=rng.randrange(4))))
    plan, waiting = Schedule(stages, slots=3), list(stages)

    def ready():
        return [stage for stage in waiting if all(source.job.is_done for source in stage.inputs)]

    while not plan.is_over:
        expected = ready()[: 3 - len(plan.running)]
        assert plan.start() == expected
        waiting = [stage for stage in waiting if stage not in expected]
        ended = rng.choice(plan.running)
        ended.job.is_done = rng.random() < 0.9
        plan.finish(ended)
    assert not ready()
    assert set(plan.failures) == {s for s in stages if not s.job.is_done and s not in waiting}


def test_ray_is_started_only_where_a_second_worker_would_repay_it():
    first, small = Planned(seconds=600), [Planned() for _ in range(10)]
    assert machine_for(small, TWO_CORES).in_process
    assert machine_for([first, Planned(first, seconds=600)], TWO_CORES).in_process
    large = [first, Planned(seconds=600)]
    assert not machine_for(large, TWO_CORES).in_process
    assert machine_for(large, replace(TWO_CORES, slots=1)).in_process


@pytest.mark.parametrize(
    "change", [{"device": "cuda"}, {"cluster": "auto"}, {"has_chosen_workers": True}]
)
def test_a_gpu_a_cluster_and_chosen_workers_always_get_ray(change):
    assert not machine_for([Planned()], replace(TWO_CORES, **change)).in_process


def test_a_plug_in_of_unknown_cost_gets_ray():
    assert not machine_for([Planned(target="ghost.py:Ghost")], TWO_CORES).in_process
