"""What a plan tells the user before any work."""

import math
import tomllib

import pytest

from benchmarks.api.reproduce import runs_of_table
from benchmarks.reporting.notes import drawn_share
from benchmarks.reporting.paper_layouts import find_layout
from methods.data.mixture import Mixture
from methods.errors import InputError
from tests.helpers.commands import invoke
from tests.helpers.images import pool_image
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
