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
from benchmarks.engine import job
from benchmarks.engine.cluster import node_resources
from benchmarks.engine.graph import Graph
from benchmarks.engine.local_ray import local_ray
from benchmarks.engine.machine import Machine
from benchmarks.engine.schedule import Schedule
from benchmarks.engine.spec import MethodRef, StageSpec, useful_replicas
from benchmarks.stages.specs import Fit
from methods import registry, replicas
from methods.errors import InputError
from methods.settings import EncoderSettings, Recipe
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
    ("method", "files"),
    [
        ("sca", 4),
        pytest.param("da-fusion", 1, marks=pytest.mark.slow),
        ("mixup", 2),
    ],
)
def test_two_workers_end_with_the_weights_of_one(method, files, configure, birds, tmp_path):
    config, method, folders = configure(*SETTINGS), registry.method(method), []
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


def add_uneven_gradients(folder, rank):
    weights = [torch.zeros(2, requires_grad=True) for _ in range(3)]
    (weights[rank] * (rank + 1)).sum().backward()
    replicas.add_up(torch.zeros(()), weights)
    torch.save([weight.grad for weight in weights], folder / str(rank))


def test_a_weight_may_have_a_gradient_on_only_some_replicas(tmp_path):
    replicas.run_replicas(partial(add_uneven_gradients, tmp_path), 2)
    for rank in "01":
        first, second, unused = torch.load(tmp_path / rank)
        assert (first.tolist(), second.tolist(), unused) == ([1, 1], [2, 2], None)


@pytest.mark.parametrize(
    ("profile", "method", "most", "taken"),
    [
        *(("paper", "sca", 8, 8), ("paper", "sca", 6, 4), ("gpu", "sca", 8, 2)),
        *(("paper", "diff-mix", 8, 4), ("paper", "real-guidance", 8, 1)),
    ],
)
def test_a_fit_takes_only_the_gpus_that_it_keeps_busy(
    profile, method, most, taken, configure, birds
):
    config, entry = configure(profile=profile), registry.method(method)
    reference, generator = MethodRef(entry.target, config.of(entry)), config.generator
    fit = Fit(method=reference, train=birds, generator=generator, base=None, captions=[], seed=0)
    assert useful_replicas(fit, most) == taken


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

    def compute_costs(self):
        model = EncoderSettings(library="timm", model="resnet10t", pretrained=False, size=32)
        return [Recipe(batch_size=4, micro_batch=1).compute_cost(model, 4)]


def test_a_spread_training_takes_its_slots_and_is_not_overtaken(tmp_path):
    graph = Graph(tmp_path, Machine("cpu", "float32", 3, 1, 2))
    stages = [graph.add(Training(number=number), str(number)) for number in range(3)]
    started = Schedule(stages, slots=3).start()
    assert [(stage.label, stage.job.replicas) for stage in started] == [("0", 2)]


def test_a_worker_frees_the_gpu_before_a_stage_of_another_kind(tmp_path, monkeypatch):
    events = []
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: events.append("freed"))
    monkeypatch.setattr(job, "_run_job", lambda *arguments: events.append("ran"))
    stage = Graph(tmp_path, Machine("cuda", "float32", 2, 1, 2)).add(Training(number=0), "")
    job.JobRunner().run(stage.job)
    assert events == ["freed", "ran"]


@pytest.mark.survival
def test_ray_offers_the_gpus_that_torch_has_counted(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with local_ray(Machine("cuda", "float32", 2, 1)):
        assert [node.gpus for node in node_resources().values()] == [2]
