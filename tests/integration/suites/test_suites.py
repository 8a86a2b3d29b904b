"""The few-shot, conventional and OOD protocols, frozen backbones and the sweep."""

import re
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from benchmarks.datasets.catalogue import DATASETS, load_dataset
from benchmarks.datasets.dataset import TestSet
from benchmarks.datasets.published.birds import BIRD_GROUPS
from benchmarks.reporting.paper_layouts import layouts
from benchmarks.reporting.records import read_record
from benchmarks.stages.classifier_model import load_features
from benchmarks.stages.metrics import Predictions, Scores, score
from benchmarks.stages.requests import read_requests
from benchmarks.suites.backbones import choose_backbones
from benchmarks.suites.fewshot import FewShot, FewShotSettings
from benchmarks.suites.longtail import LongTail
from benchmarks.suites.registry import SUITES
from benchmarks.suites.settings import LongTailSettings, PoolSettings
from benchmarks.suites.sweep import Sweep, SweepSettings
from methods import registry
from methods.data.pools import read_pool
from methods.errors import InputError
from tests.helpers.manual import ROOT
from tests.helpers.plans import seed_plan, trials_of

BIRDS = load_dataset(DATASETS["aviary"], Path())


def draw_shots(train, shots, seed):
    return FewShot().split(train, FewShotSettings(shots=shots), seed)


def by_group(logits, groups):
    predictions = Predictions.of_logits(logits, [1] * len(logits), ["mid"] * 2)
    return score(replace(predictions, image_groups=groups, group_names=list(BIRD_GROUPS))).metrics


def test_shots_are_drawn_by_the_seed_and_a_small_class_is_taken_whole():
    train = BIRDS.train.subset(range(97, 3000))
    ten, again, other = (draw_shots(train, 10, seed) for seed in (0, 0, 1))
    assert ten.counts == [3] + [10] * 29 and ten == again != other
    assert set(draw_shots(train, 5, 0).pictures) < set(ten.pictures) <= set(train.pictures)


def test_waterbirds_average_is_the_plain_mean_of_the_groups():
    """The paper's vanilla row: 39.81 is the plain mean, and 41.88 the pooled accuracy."""
    sizes, right = [2255, 2255, 642, 642], [985, 978, 231, 233]
    hits = np.concatenate([np.arange(size) < n for size, n in zip(sizes, right, strict=True)])
    logits, groups = np.eye(2)[hits.astype(int)], np.repeat(sorted(BIRD_GROUPS), sizes)
    found = by_group(logits, groups)
    expected = {"landbird_land": 43.68, "landbird_water": 43.39, "waterbird_land": 35.92}
    expected |= {"waterbird_water": 36.24, "group_mean": 39.81, "worst_group": 35.92, "top1": 41.88}
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=0.07)
    found = by_group(logits[:3000], groups[:3000])
    assert found["waterbird_land"] is found["group_mean"] is found["worst_group"] is None


def test_the_aviarys_ood_test_moves_half_of_its_birds():
    test_set = BIRDS.shifted
    assert Counter(test_set.groups) == dict.fromkeys(BIRD_GROUPS, 750)
    assert set(test_set.images.pictures).isdisjoint(BIRDS.train.pictures)
    small = test_set.capped(2)
    avik_at_home, avik_away, *_ = zip(small.images.pictures, small.groups, strict=True)
    assert avik_at_home[1] == "landbird_land" and avik_at_home[0].habitat in (
        "forest",
        "meadow",
        "desert",
        "snow",
    )
    assert avik_away[1] == "landbird_water"
    assert small.groups[6:8] == ("waterbird_water", "waterbird_land")


@pytest.mark.parametrize(
    ("suite", "dataset", "pool", "rn50", "vit", "adapter"),
    [
        ("conventional", "cub", (1, 0.5), (100, 256, 0.1125), (160, 256), 10),
        ("longtail", "imagenet-lt", (250, 0.2), (300, 8192, 3.6), (480, 1024), 10),
        ("longtail", "inat2018", (250, 0.2), (450, 8192, 3.6), (720, 1024), 10),
        ("fewshot", "imagenet", (250, 0.2), (30, 8192, 3.6), (48, 1024), 1.5),
        ("ood", "waterbirds", (250, 0.5), (15, 256, 0.1125), (16, 256), 1.5),
    ],
)
def test_the_papers_recipes(suite, dataset, pool, rn50, vit, adapter, configure):
    config = configure(profile="paper", suite=suite, dataset=dataset)
    first, second = (config.backbones[name].training for name in ("clip-rn50", "clip-vit-b16"))
    assert (config.pool.floor, config.pool.synthetic_fraction) == pool
    assert (first.epochs, first.batch_size, first.learning_rate) == rn50
    assert (second.epochs, second.batch_size) == vit
    assert config.sca.adapter.training.epochs == adapter
    assert config.fewshot.shots == (5 if suite == "ood" else 10)


def test_lopsided_data_is_used_as_it_is_and_even_data_is_cut(configure):
    lopsided = BIRDS.train.subset([*range(80), *range(100, 120), *range(200, 210)])
    unset = configure().changed(longtail=LongTailSettings())
    rule = LongTail().completed(unset, lopsided).longtail
    assert rule == LongTailSettings(imbalance=0, head_above=40, tail_below=20)
    assert LongTail().split(lopsided, rule, 0) == lopsided
    assert LongTail().completed(unset, BIRDS.train).longtail.imbalance == 0.05


def test_any_timm_model_takes_the_profiles_recipe_at_a_size_that_it_can_have(configure):
    known = configure(profile="cpu").backbones
    found = choose_backbones(["resnet50", "timm/vit_tiny_patch16_224", "ResNet18"], known, False)
    assert [(own.encoder.model, own.encoder.size) for own in found.values()] == [
        ("timm/resnet50.a1_in1k", 112),
        ("timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k", 224),
        ("timm/resnet18.a1_in1k", 112),
    ]
    with pytest.raises(InputError, match="Unknown backbone"):
        choose_backbones(["no such net"], known, False)


@pytest.fixture
def few_shot(configure, graph):
    def few_shot(*settings):
        config = configure("backbones.mini-clip.frozen=true", *settings, suite="ood")
        return seed_plan(graph, config, BIRDS, suite="ood")

    return few_shot


@pytest.mark.parametrize("width", ["none", 64])
def test_a_frozen_backbones_head_is_as_good_as_logistic_regression(width, few_shot):
    plan = few_shot(
        f"backbones.mini-clip.mlp_width={width}",
        "backbones.mini-clip.views=2",
        "backbones.mini-clip.training={min_steps=400, batch_size=64, learning_rate=0.02}",
    )
    plan.test = test_set = TestSet(BIRDS.test).capped(10)
    trials = trials_of(plan, "vanilla", "mini-clip", ["lws"])
    ours = [(t.result.run_here() / "scores.json").read_bytes() for t in trials]
    folders = {stage.kind: stage for stage in trials[0].result.lineage()}
    views, tested = (load_features(folders[kind]) for kind in ("encode-views", "encode-test"))
    theirs = LogisticRegression(alpha=0.1, max_iter=500).fit(
        views.flatten(0, 1), plan.train.labels * 2
    )
    floor = 100 * theirs.score(tested, test_set.images.labels) - 6
    assert all(Scores.model_validate_json(text).metrics["top1"] > floor > 30 for text in ours)


def test_frozen_features_are_computed_once_and_mixers_still_mix_pixels(few_shot):
    plan = few_shot("mixup={probability=1, alpha=2}", "test_images_per_class=1")
    stages = {}
    for name in ("vanilla", "copies", "mixup"):
        (trial,) = trials_of(plan, name, "mini-clip")
        trial.result.run_here()
        stages[name] = [s for s in trial.result.lineage() if s.kind.startswith("encode")]
        assert not any(s.kind == "encode-test" for s in trial.classifier.lineage())
    assert set(stages["vanilla"]) < set(stages["copies"])
    assert stages["mixup"][1] == stages["vanilla"][1]
    views = [stages[name][0] for name in ("vanilla", "mixup")]
    hard, soft = (sparse.load_npz(view.folder / "labels.npz").toarray() for view in views)
    assert hard.argmax(1).tolist() == list(plan.train.labels) and np.allclose(soft.sum(1), 1)
    assert (soft[hard == 1] > 0).all() and (soft.max(1) < 0.99).mean() > 0.6
    assert not torch.allclose(*map(load_features, views), atol=0.01)


def test_the_ablation_suite_has_table_6s_methods_by_default():
    assert list(SUITES["ablation"].default_methods) == layouts()["table6"].methods


def test_no_other_code_tests_a_suites_name():
    comparison = re.compile(rf"(suite|protocol)\S* (==|!=|in) \(?\"({'|'.join(SUITES)})\"")
    assert comparison.search('if run.suite.name == "sweep":')
    files = ROOT.glob("benchmarks/**/*.py")
    assert [file.name for file in files if comparison.search(file.read_text("utf-8"))] == []


def test_the_sweep_has_figure_4s_points_and_the_floor_is_50_k(configure):
    config = configure().changed(pool=PoolSettings(), sweep=SweepSettings())
    points = Sweep().pool_variants(config, registry.method("sca"))
    assert [(p.multiplier, p.floor, p.synthetic_fraction) for p in points] == [
        *((k, 50 * k, 0.5) for k in range(1, 6)),
        *((5, 250, p) for p in (0.2, 0.75, 1)),
    ]


def test_a_smaller_k_takes_the_images_that_a_run_of_its_own_would_ask_for(few_shot):
    large, small, copies = (
        few_shot("pool.floor=5", "pool.shard_size=7"),
        few_shot(),
        registry.method("copies"),
    )
    part = read_pool(large.pool(copies, small.config.pool).run_here())
    asked = read_requests(small.requests(copies).run_here(), small.train, 0, 60)
    assert [image.request for image in part] == [replace(r, prompt="") for r in asked]


def run(*arguments):
    line = [
        sys.executable,
        "-m",
        "benchmarks",
        "run",
        "--profile=smoke",
        "--seeds=0",
        "--in-process",
        *arguments,
    ]
    result = subprocess.run(line, capture_output=True, text=True, timeout=600)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_a_sweep_of_the_ood_protocol(tmp_path):
    run("--suite=sweep", "--methods=copies", "--set=sweep.protocol=ood", f"--out={tmp_path}")
    table = (tmp_path / "tables/sweep-aviary-smoke.md").read_text()
    assert "| L,L | W,W | L,W | W,L | Avg. | Worst |" in table and "5 a class" in table
    assert "| Copies, K = 0.3, P = 0.5 |" in table and "| Copies, K = 0, P = 1 |" in table
    assert (tmp_path / "sheets/sweep-aviary-smoke-P.svg").exists()


def test_a_lopsided_table_of_ones_own(photos, tmp_path):
    files = sorted(photos.rglob("*.PNG"))
    labels = ["../../a/b"] * 8 + ["=1+1"] * 3 + ["only one"]
    lines = (f'"{file}",{label}' for file, label in zip(files, labels, strict=True))
    (table := tmp_path / "my labels.csv").write_text("\n".join(["path,label", *lines]))
    text = run(
        "--suite=conventional",
        "--methods=copies",
        f"--dataset={table}",
        f"--out={tmp_path}/out",
        "--set=test_images_per_class=none",
    )
    assert "Too few test images to judge (under 5): ../../a/b, =1+1, only one." in text
    for record in map(read_record, (tmp_path / "out/records").iterdir()):
        assert record.headline == "balanced" and record.classes["real"] == [6, 2, 1]
        assert record.classes["top1"][2] is None
    assert {path.name for path in tmp_path.iterdir()} == {"my labels.csv", "out"}
