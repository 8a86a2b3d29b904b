"""What a plan tells the user before any work."""

import math
import re
import tomllib

import pytest
import torch

from benchmarks import __version__
from benchmarks.api import Augmenter
from benchmarks.api.reproduce import runs_of_table
from benchmarks.reporting.notes import drawn_share
from benchmarks.reporting.paper_layouts import find_layout
from benchmarks.stages.outputs import LOSSES
from methods import registry
from methods.data.mixture import Mixture
from methods.errors import InputError
from tests.helpers.commands import command, invoke
from tests.helpers.images import blobs, pool_image, save
from tests.helpers.plans import planned


def test_the_plan_warns_of_a_pool_that_training_hardly_draws(tmp_path, capsys):
    run = planned(tmp_path, ["copies"], "pool.floor=20", "threads=1")
    (trial,) = run.trials
    data = Mixture(trial.train, [pool_image(0)] * 600, 0.5)
    drawn = {i for step in range(6) for i in data.batch(16, 0, step) if i >= len(trial.train)}
    assert drawn_share(trial) == pytest.approx(len(drawn) / 600, abs=0.02)
    run.show_plan()
    printed = " ".join(capsys.readouterr().out.split())
    assert "only about 8% of the pool" in printed
    assert "pool.floor = 20, threads = 1, workers = 1." in printed


@pytest.mark.parametrize("table", ["table2", "table4", "table9"])
def test_the_papers_frozen_heads_draw_most_of_their_pools(table):
    for run in runs_of_table(find_layout(table), "paper", [0]).runs:
        config, classes = run.config, run.dataset.sizes[1]
        images, pool = classes * config.fewshot.shots, classes * config.pool.floor
        seen = config.backbones["clip-vit-b16"].training.images_for(images)
        assert 1 - math.exp(-seen * config.pool.synthetic_fraction / pool) > 0.75


def test_only_selects_one_cell():
    layout = find_layout("table1")
    (run,) = runs_of_table(layout, "paper", [0], only=["SCA", "clip-rn50", "cars"]).runs
    assert [(run.dataset.name, t.method.name, t.backbone) for t in run.grid()] == [
        ("cars", "sca", "clip-rn50")
    ]
    with pytest.raises(InputError, match="of this table"):
        runs_of_table(layout, "paper", [0], only=["imagenet"])


def test_the_shown_settings_are_a_config_that_changes_nothing(configure, tmp_path):
    arguments = "reproduce table4 --profile fast --only sca --set pool.floor=7 --show-settings"
    shown = invoke(*arguments.split())[1].partition("Table 4")[0]
    assert tomllib.loads(shown)["sampling"]["steps"] == 4
    (file := tmp_path / "shown.toml").write_text(shown)
    where = {"profile": "fast", "suite": "ood", "dataset": "waterbirds"}
    again, given = configure(file=file, **where), configure("pool.floor=7", **where)
    assert again.model_dump(exclude={"backbones"}) == given.model_dump(exclude={"backbones"})


def test_version_and_a_methods_settings():
    assert invoke("--version") == (0, f"sca-bench {__version__}\n")
    assert tomllib.loads(invoke("list", "lift")[1])["lift"]["training"]["epochs"] == 10


@pytest.mark.parametrize(("typed", "meant"), [("mixpu", "mixup"), ("autoaug", None), ("gan", None)])
def test_only_a_close_name_is_suggested(typed, meant):
    with pytest.raises(InputError) as refusal:
        registry.method(typed)
    assert re.findall(r"mean '(.*)'\?", str(refusal.value)) == ([meant] if meant else [])


def test_a_rule_on_a_pool_shares_that_pool_and_its_frozen_features(tmp_path):
    methods = ["sca", "sca+logit-adjusted", "sca+trivialaugment"]
    plain, adjusted, augmented = planned(tmp_path, methods, suite="fewshot").trials
    assert plain.pool == adjusted.pool == augmented.pool
    assert plain.classifier != adjusted.classifier
    assert plain.classifier.spec.views == adjusted.classifier.spec.views
    assert set(plain.classifier.spec.views).isdisjoint(augmented.classifier.spec.views)


@pytest.mark.parametrize("suite", ["longtail", "fewshot"])
def test_each_hook_of_a_plug_ins_rule_reaches_training(suite, tmp_path, own_registry):
    (tmp_path / "rules.py").write_text(
        "from methods.contracts import TrainingRule\n"
        "class First(TrainingRule):\n"
        "    def draw(self, data, size, seed, step): return [0] * size\n"
        "class Share(TrainingRule):\n"
        "    def loss(self, logits, targets, data, smoothing):\n"
        "        return 0 * logits.sum() + targets[:, data.real.labels[0]].mean()\n"
    )
    method = f"copies+{tmp_path}/rules.py:First+{tmp_path}/rules.py:Share"
    (trial,) = planned(tmp_path, [method], "fewshot.shots=1", suite=suite).trials
    assert LOSSES.read(trial.classifier.run_here()) == [1.0] * 6


def test_cut_paste_augments_at_each_photos_own_size(tmp_path):
    for number in range(4):
        save(blobs(number).resize((300 + number, 200)), tmp_path / f"p/{number % 2}/{number}.png")
    settings = {"cut-paste.threshold": -1}
    made = Augmenter.fit(
        tmp_path / "p", method="cut-paste", profile="smoke", settings=settings, cache=tmp_path / "c"
    )
    assert made.generate(tmp_path / "p/1/3.png", "").size == (303, 200)


def test_a_second_dry_run_says_the_same_and_imports_no_library_of_models(tmp_path):
    line = ["run", "--suite=longtail", "--methods=mixup", "--profile=smoke", "--dry-run"]
    first, second = (command(tmp_path, *line) for _ in range(2))
    assert second[:3] == first[:3] and "TFLOP" in second[1]
    assert "torch" in first[3]
    assert not second[3] or torch.cuda.is_available()
