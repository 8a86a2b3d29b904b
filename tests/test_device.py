"""Every stage in reduced precision, on the GPU if there is one, and without Ray or MLflow."""

from dataclasses import replace

import numpy as np
import pytest
from test_sampler import PROMPTS, SEEDS

from benchmarks.datasets.dataset import Dataset, Exam
from benchmarks.graph.machine import Machine
from benchmarks.graph.stages import Graph
from benchmarks.report.recording import losses
from benchmarks.suites.plan import SeedPlan
from methods import registry
from methods.diffusion.base import DiffusionBase
from methods.diffusion.sampler import Sampler
from methods.workspace import current, working_in

REDUCED = ["bfloat16", "float16"]


@pytest.mark.parametrize("precision", REDUCED)
def test_images_are_close_to_float32s(precision, configure):
    config = configure(profile="mini")

    def draw():
        return np.stack(
            Sampler(DiffusionBase.load(config.generator), config.sampling)(PROMPTS, SEEDS)
        )

    with working_in(replace(current(), precision=precision)):
        reduced = draw()
    assert 0 < np.abs(reduced.astype(float) - draw()).mean() < 3


@pytest.mark.parametrize("method", ["sca", "da-fusion"])
@pytest.mark.parametrize("precision", REDUCED)
def test_a_trial_runs(precision, method, configure, birds, tmp_path):
    few = replace(birds.subset(range(8)), classes=birds.classes[:4])
    config = configure("generator.gradient_checkpointing=true", "longtail.imbalance=1")
    plan = SeedPlan(Graph(tmp_path, Machine.detect(precision, 1)), config, Dataset(few, few), 0)
    trial = plan.trials(
        registry.method(method), "mini-cnn", [registry.rebalancer("lws")], Exam(few)
    )[1]
    trial.result.run_here()
    assert trial.classifier.job.summary()["precision"] == precision
    assert losses(trial)[-1] < losses(trial)[0]
