"""Accumulation and data-parallel training change the speed, and not the result."""

import atexit
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from torch import nn

from benchmarks.datasets.dataset import Dataset
from benchmarks.engine.execute import Schedule
from benchmarks.engine.graph import Graph
from benchmarks.engine.machine import Machine
from benchmarks.engine.spec import StageSpec
from methods import registry, replicas
from methods.errors import InputError
from methods.settings import Recipe
from methods.training import optimise
from methods.workspace import current, working_in
from tests.helpers.plans import seed_plan, trials_of

# Under SGD a wrong weight on any gradient shows, which Adam would scale away.
SGD = {"optimiser": "sgd", "learning_rate": 0.01, "min_steps": 3, "warmup": 0, "micro_batch": 4}
SETTINGS = [
    ("longtail.imbalance", 1),
    ("sca.embedder.training", SGD | {"batch_size": 12, "learning_rate": 1e-3}),  # uneven shares
    ("sca.adapter.training", SGD | {"batch_size": 8}),
    ("backbones.mini-cnn.training", SGD | {"batch_size": 8}),
    ("da-fusion", {"classes_per_step": 10, "one_class_a_pass": True}),
]


def fit_line(**recipe):
    torch.manual_seed(0)
    model, inputs = nn.Linear(3, 1), torch.randn(8, 3)

    def loss_at(step, rows):
        return (model(inputs[rows]).float() - 1).square().mean() * 1e-6

    recipe = Recipe(batch_size=8, optimiser="sgd", learning_rate=2e4, weight_decay=0, **recipe)
    return optimise("line", model, loss_at, recipe, steps=5, seed=0), model.weight


def test_accumulated_passes_equal_the_whole_batch():
    torch.testing.assert_close(fit_line(micro_batch=2), fit_line(), rtol=1e-5, atol=1e-12)


def test_float16_scales_gradients_that_would_underflow():
    with working_in(replace(current(), precision="float16")):
        half = fit_line(micro_batch=2, clip_norm=1)[1]
    torch.testing.assert_close(half, fit_line()[1], rtol=0, atol=2e-3)


@pytest.mark.parametrize(("size", "message"), [(5, "must divide"), (1, "greater than or equal")])
def test_the_normalisation_batch_is_fixed_and_at_least_two(size, message, configure):
    with pytest.raises(InputError, match=message):
        configure(f"backbones.mini-cnn.training.micro_batch={size}")


@pytest.mark.parametrize(
    ("method", "files", "more"),
    [
        ("sca", 4, []),
        ("da-fusion", 1, []),
        ("mixup", 2, []),
        ("vanilla", 2, [("backbones.mini-cnn.training.batch_size", 4)]),  # one replica idles
    ],
)
def test_two_workers_end_with_the_weights_of_one(method, files, more, configure, birds, tmp_path):
    config, method, folders = configure(*SETTINGS, *more), registry.method(method), []
    for count in (1, 2):
        graph = Graph(tmp_path / str(count), Machine("cpu", "float32", 2, 1, count))
        plan = seed_plan(graph, config, Dataset(birds, birds))
        trained = trials_of(plan, method.name)[0].classifier
        stage = plan.fitted(method) if method.uses_generator else trained
        folders.append(stage.run_here())
        assert stage.job.summary()["replicas"] == count
    names = [file.name for file in folders[0].glob("*.safetensors")]
    assert len(names) == files
    for name in names:
        one, two = (load_file(folder / name) for folder in folders)
        torch.testing.assert_close(two, one, atol=2e-5, rtol=1e-4)


def list_threads_at_exit(file, rank):
    import sca.synthesizer  # noqa: F401 (Stages import these libraries after the group is made.)

    def write():
        threads = Path("/proc/self/task").iterdir()
        file.write_text("".join((thread / "comm").read_text() for thread in threads))

    atexit.register(write)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_thread_of_the_process_group_is_left_to_abort_a_replica_as_it_exits(tmp_path):
    replicas.run_replicas(partial(list_threads_at_exit, tmp_path / "threads"), 1)
    names = (tmp_path / "threads").read_text().split()
    assert names and not [name for name in names if "gloo" in name]


class Training(StageSpec):
    function = f"{__name__}:fit_line"

    number: int

    @property
    def can_replicate(self):
        return self.number < 2


def test_a_spread_training_takes_its_slots_and_is_not_overtaken(tmp_path):
    graph = Graph(tmp_path, Machine("cpu", "float32", 3, 1, 2))
    stages = [graph.add(Training(number=number), str(number)) for number in range(3)]
    started = Schedule(stages, slots=3).start()
    assert [(stage.label, stage.job.replicas) for stage in started] == [("0", 2)]
