"""Every stage in reduced precision, on the GPU if there is one, and without Ray or MLflow."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from benchmarks.datasets.dataset import Dataset
from benchmarks.engine.graph import Graph
from benchmarks.engine.machine import Machine
from benchmarks.engine.manifest import Manifest
from benchmarks.engine.spec import MethodRef
from benchmarks.stages.outputs import LOSSES
from methods import hardware, registry
from methods.checkpoints import Checkpoint
from methods.diffusion import denoising
from methods.diffusion.base import DiffusionBase
from methods.diffusion.sampler import Sampler
from methods.settings import Recipe
from methods.training import optimise
from methods.workspace import current, working_in
from tests.helpers.plans import seed_plan, trials_of
from tests.helpers.sampling import PROMPTS, stock

# Most CPUs only emulate 16 bits, many times slower.
ROUNDS = 8 if torch.cuda.is_available() else 2
REDUCED = ["bfloat16", "float16"]


@pytest.mark.parametrize("precision", REDUCED)
def test_images_are_as_close_to_float32s_as_the_stock_pipelines(precision, configure):
    config, prompts, seeds = configure(profile="mini"), PROMPTS * ROUNDS, range(3 * ROUNDS)

    def draw():
        images = Sampler(DiffusionBase.load(config.generator), config.sampling)(prompts, seeds)
        return np.stack(images).astype(float)

    with working_in(replace(current(), precision=precision)):
        reduced = draw()
    pipeline = stock().to(hardware.device(), dtype := getattr(torch, precision))
    noise = [torch.randn(8, 8, 8, generator=torch.Generator().manual_seed(s)) for s in seeds]
    options = {"num_inference_steps": 8, "guidance_scale": 3}
    theirs = pipeline(prompts, latents=torch.stack(noise).to(dtype), **options).images
    ours, theirs = (np.abs(np.stack(own) - draw()).mean() for own in (reduced, theirs))
    assert 0 < ours < 1.5 * theirs < 10


@pytest.mark.parametrize("method", ["sca", "da-fusion"])
@pytest.mark.parametrize("precision", REDUCED)
def test_a_trial_runs(precision, method, configure, birds, tmp_path):
    few = replace(birds.subset(range(8)), classes=birds.classes[:4])
    config = configure("generator.gradient_checkpointing=true", "longtail.imbalance=1")
    plan = seed_plan(Graph(tmp_path, Machine.detect(precision, 1)), config, Dataset(few, few))
    trial = trials_of(plan, method, rebalancers=["lws"])[1]
    trial.result.run_here()
    assert trial.classifier.job.summary()["precision"] == precision
    losses = LOSSES.read(trial.classifier.folder)
    assert losses[-1] < losses[0]


@pytest.mark.parametrize("method", ["sca", "da-fusion", "diff-mix"])
def test_a_run_that_is_interrupted_in_each_training_ends_the_same(
    method, configure, birds, tmp_path, monkeypatch
):
    steps = ("sca.embedder.training", "sca.adapter.training", "diff-mix.tuning.training")
    config = configure("longtail.imbalance=1", *(f"{name}.min_steps=4" for name in steps))
    monkeypatch.setattr(denoising, "REPLAY_FROM", 1)
    save, interrupted = Checkpoint.save, set()

    def save_and_stop(self, losses):
        save(self, losses)
        if len(losses) == 2 and self.path not in interrupted:
            interrupted.add(self.path)
            raise KeyboardInterrupt

    def version(cache):
        graph = Graph(cache, Machine.detect("auto", 1))
        (trial,) = trials_of(seed_plan(graph, config, Dataset(birds, birds)), method)
        while not trial.result.job.is_done:
            with suppress(KeyboardInterrupt):
                trial.result.run_here()
        return [Manifest.read(stage.folder).version for stage in trial.result.lineage()]

    unbroken = version(tmp_path / "unbroken")
    monkeypatch.setattr(Checkpoint, "is_due", lambda self: True)
    monkeypatch.setattr(Checkpoint, "save", save_and_stop)
    assert version(tmp_path / "resumed") == unbroken and len(interrupted) >= 2


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_real_lack_of_memory_lowers_the_micro_batch():
    model, warnings = torch.nn.Linear(1, 1).cuda(), []
    each = torch.cuda.mem_get_info()[1] // 6

    def loss_at(step, rows):
        torch.empty(each * (rows.stop - rows.start), dtype=torch.uint8, device="cuda")
        return model.bias.square().sum()

    with working_in(replace(current(), warn=warnings.append)):
        losses = optimise("line", model, loss_at, Recipe(batch_size=8), steps=3, seed=0)
    assert losses[-1] < losses[0] and "ran out of GPU memory" in warnings[0]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("method", ["sca", "diff-mix"])
def test_a_cuda_graph_trains_the_same_weights(method, configure, birds, tmp_path, monkeypatch):
    # Under SGD a wrong factor on any gradient shows. Two passes add theirs up.
    recipe = {"optimiser": "sgd", "learning_rate": 0.01, "min_steps": 5, "micro_batch": 4}
    config = configure(("sca.adapter.training", recipe), ("diff-mix.tuning.training", recipe))
    entry, weights = registry.method(method), []
    for passes in (1, 99):
        monkeypatch.setattr(denoising, "REPLAY_FROM", passes)
        (folder := tmp_path / str(passes)).mkdir()
        with working_in(replace(current(), precision="bfloat16")):
            MethodRef(entry.target, config.of(entry)).build(birds, config.generator).fit(0, folder)
        weights.append({file.name: load_file(file) for file in folder.iterdir()})
    torch.testing.assert_close(*weights, atol=1e-6, rtol=1e-4)
