"""Every registered method, through the real stages: training data only, and equal treatment."""

import json
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

import pytest
import torch
from safetensors.torch import load_file

from benchmarks.datasets import aviary
from benchmarks.datasets.catalogue import DATASETS
from benchmarks.engine.graph import Graph
from benchmarks.engine.job import JobRunner
from benchmarks.engine.machine import Machine
from benchmarks.miniature.drawing import Bird
from benchmarks.stages.classifier_model import Classifier
from benchmarks.suites.registry import SUITES
from benchmarks.suites.run_spec import RunSpec
from methods import registry
from methods.data import images
from methods.data.mixture import Mixture
from methods.data.pools import read_pool
from methods.errors import InputError
from tests.helpers.plans import planned, seed_plan, trials_of

# SCA's ablations run its code. These two need models that only test_paper_profile.py has.
ELSEWHERE = ("diffusemix", "ip-adapter")
METHODS = [
    entry
    for entry in registry.entries(*registry.METHODS)
    if not SUITES["longtail"].refusal(entry) and entry.name not in ELSEWHERE
    if entry.name != "more-real"  # It reads beyond the split by design; see test_validation.py.
    if entry.kind == "learner" or entry.inherits != ("sca",)
]
ON_THE_CLASSIFIER = [entry for entry in METHODS if entry.kind != "learner" and not entry.needs_clip]
SYNTHESIZERS = [entry for entry in METHODS if entry.kind == "synthesizer"]
SETTINGS = ("longtail.imbalance=0.2", "tuning={min_steps=2, batch_size=4}")


def name(entry):
    return entry.name


@dataclass
class Watched:
    trials: list
    opened: dict = field(default_factory=dict)
    """The pictures that each stage read."""
    start: list = field(default_factory=list)
    """The classifier's weights before training."""
    batches: list = field(default_factory=list)


@pytest.fixture(scope="module")
def dataset():
    return replace(aviary.load(), train=aviary.draw_split("train", 5))


def plan(config, dataset, cache, method):
    seed = seed_plan(Graph(cache, Machine.detect("float32", 1)), config, dataset, 3)
    if method.needs_clip:
        second_stages = ["crt"] if method.learner else []
        return trials_of(seed, method.name, "random-vit", second_stages)
    rebalancers = registry.entries("rebalancer")[: None if method.name == "diff-mix" else 1]
    return trials_of(seed, method.name, config.backbone, map(name, rebalancers))


@pytest.fixture(scope="module")
def runs(configure, dataset, tmp_path_factory):
    """Each method in a cache of its own, so that its shared stages are watched too."""
    config, opened = configure(*SETTINGS), set()
    draw, fit, batch = Bird.open, Classifier.fit, Mixture.batch

    def watched_fit(self, *arguments):
        weights = [*self.backbone.parameters(), *self.head.parameters()]
        run.start = torch.cat([weight.flatten() for weight in weights]).tolist()
        return fit(self, *arguments)

    def watched_batch(self, *arguments, balanced=False):
        indices = batch(self, *arguments, balanced=balanced)
        if stage.kind == "train" and not balanced:  # CMO draws a second, balanced batch.
            run.batches.append([self.pictures[i] if i < len(self.real) else None for i in indices])
        return indices

    runs = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Bird, "open", lambda bird: opened.add(bird) or draw(bird))
        patch.setattr(Classifier, "fit", watched_fit)
        patch.setattr(Mixture, "batch", watched_batch)
        for method in METHODS:
            trials = plan(config, dataset, tmp_path_factory.mktemp("cache"), method)
            run = runs[method.name] = Watched(trials)
            for stage in dict.fromkeys(s for trial in trials for s in trial.result.lineage()):
                images._remembered.cache_clear()
                opened.clear()
                JobRunner().run(stage.job)
                run.opened[stage] = set(opened)
    return runs


@pytest.mark.parametrize("method", METHODS, ids=name)
def test_only_the_test_stage_reads_beyond_the_seeds_split(method, runs, dataset):
    run = runs[method.name]
    split = set(run.trials[0].train.pictures)
    assert split.isdisjoint(dataset.test.pictures)
    assert bool(run.opened[run.trials[0].classifier]) == (method.name != "zero-shot")
    for stage, opened in run.opened.items():
        if stage.kind in ("test-features", "encode-test"):
            assert opened and opened <= set(dataset.test.pictures)
        else:
            assert opened <= split, stage.label


@pytest.mark.parametrize("method", METHODS, ids=name)
def test_other_test_data_changes_nothing_that_is_trained(method, configure, dataset, tmp_path):
    other = replace(dataset, test=aviary.draw_split("other", 2))
    first, second = (
        {(s.kind, s.key) for trial in trials for s in trial.result.lineage()}
        for trials in (plan(configure(*SETTINGS), d, tmp_path, method) for d in (dataset, other))
    )
    assert {kind for kind, _ in first ^ second} - {"test-features", "encode-test"} == {"evaluate"}


@pytest.mark.parametrize("method", ON_THE_CLASSIFIER[1:], ids=name)
def test_all_get_vanillas_split_weights_steps_and_real_batches(method, runs, configure):
    run, vanilla = runs[method.name], runs["vanilla"]
    assert run.trials[0].train == vanilla.trials[0].train
    assert run.start == vanilla.start != []
    losses = json.loads((run.trials[0].classifier.folder / "losses.json").read_text())
    assert len(losses) == len(run.batches) == configure().backbones["mini-cnn"].training.min_steps
    for own, plain in zip(run.batches, vanilla.batches, strict=True):
        assert all(a in (b, None) for a, b in zip(own, plain, strict=True))


@pytest.mark.parametrize("method", SYNTHESIZERS[1:], ids=name)
def test_synthesizers_get_the_same_requests_and_the_same_places_in_batches(method, runs):
    def requests(run):
        pool = read_pool(run.trials[0].pool.folder)
        own_sources = method.name == "diff-mix"  # which takes them from any class
        return [(own_sources or i.request.source, i.request.target, i.request.seed) for i in pool]

    run, copies = runs[method.name], runs["copies"]
    assert requests(run) == requests(copies)
    assert run.batches == copies.batches != runs["vanilla"].batches


@pytest.mark.parametrize("method", SYNTHESIZERS, ids=name)
def test_labels_are_valid(method, runs):
    trial = runs[method.name].trials[0]
    data = Mixture(trial.train, read_pool(trial.pool.folder))
    labels = data.labels(range(len(trial.train), len(data.pictures)))
    assert labels.min() >= 0 and labels.sum(1).allclose(torch.ones(())) and labels.any(0).all()


@pytest.mark.parametrize("suite", SUITES)
@pytest.mark.parametrize("entry", registry.entries(), ids=name)
def test_each_method_is_taken_in_each_suite_or_refused_with_the_reason(entry, suite):
    second = entry.kind == "rebalancer"
    refused = entry.name in ELSEWHERE or {
        "vlm": entry.kind != "synthesizer" and entry.name not in ("vanilla", "zero-shot"),
        "quality": entry.kind != "synthesizer",
        "sweep": entry.kind in ("mixer", "learner") and entry.name != "vanilla",
    }.get(suite, False)
    with pytest.raises(InputError, match=r"cannot run .*: \w+") if refused else nullcontext():
        RunSpec.check(
            methods=["copies", *[entry.name] * (not second)],
            rebalancers=[entry.name] * second,
            suite=SUITES[suite],
            dataset=DATASETS["aviary"],
            profile="smoke",
            seeds=[0],
        )


@pytest.mark.slow
@pytest.mark.parametrize("suite", SUITES)
def test_each_method_runs_in_each_suite_that_it_fits(suite, tmp_path):
    methods, second = (
        [entry.name for entry in entries if not SUITES[suite].refusal(entry)]
        for entries in (METHODS, registry.entries("rebalancer"))
    )
    for trial in planned(tmp_path, methods, suite=suite, rebalancers=second).trials:
        scores = json.loads((trial.result.run_here() / "scores.json").read_text())
        assert 0 <= scores["metrics"]["gen_top1" if suite == "quality" else "top1"] <= 100


def test_copies_are_their_sources(runs):
    trial = runs["copies"].trials[0]
    for image in read_pool(trial.pool.folder):
        source = image.request.source
        assert image.picture.open().tobytes() == trial.train.pictures[source].open().tobytes()
        assert image.request.target == trial.train.labels[source]


@pytest.mark.parametrize("method", METHODS, ids=name)
def test_the_same_seed_gives_the_same_model(method, runs, configure, dataset, tmp_path):
    trials = plan(configure(*SETTINGS), dataset, tmp_path, method)
    for again, first in zip(trials, runs[method.name].trials, strict=True):
        folders = (again.result.spec.head.run_here(), first.result.spec.head.folder)
        one, two = (load_file(folder / "head.safetensors")["weight"] for folder in folders)
        assert one.equal(two)


@pytest.mark.parametrize(("profile", "classes"), [("mini", 30), ("cpu", 102)])
def test_the_small_profiles_give_every_generator_as_many_training_images(
    profile, classes, configure
):
    config = configure(profile=profile)
    words, adapter = getattr(config, "da-fusion"), config.sca.adapter.training.images_for(780)
    seen = [words.steps_per_class * words.images_per_class * classes]
    for name in ("diff-mix", "diff-aug", "diff-ii"):
        seen.append(getattr(config, name).tuning.training.images_for(780))
    assert seen == pytest.approx([adapter] * 4, rel=0.03)
