"""The baselines do the work that we do, and our fast paths match the libraries'. No timings."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from benchmarks.cli.speed import generating
from benchmarks.cli.speed.command import speed_table
from benchmarks.cli.speed.race import Race, Rival, Stopwatch
from benchmarks.cli.speed.timing import run_race
from benchmarks.cli.speed.workload import Workload, find_size
from benchmarks.datasets import aviary
from benchmarks.reporting.formats import markdown
from methods.memory import large_tensor
from methods.workspace import Workspace, working_in
from tests.helpers.manual import ROOT


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    size = find_size("small")[1].model_copy(update={"classes": 4, "images": 8, "official_share": 1})
    more = ["precision=float32", "sampling.batch_size=3"]
    return Workload(size, aviary.load(), tmp_path_factory.mktemp("speed"), False, more)


@pytest.mark.parametrize("batch", [None, 4])
@pytest.mark.parametrize("method", ["sca", "real-guidance"])
def test_the_baselines_draw_our_images(method, batch, load, tmp_path):
    ours, theirs = (tmp_path / name for name in ("ours", "theirs"))
    ours.mkdir(), theirs.mkdir()
    assert generating.sample_ours(load, method, Stopwatch(), ours) == 8
    assert generating.sample_stock(load, method, batch, Stopwatch(), theirs) == 8
    first, second = (np.stack([*map(Image.open, sorted(f.iterdir()))]) for f in (ours, theirs))
    assert np.abs(first.astype(int) - second).max() <= 2


def test_a_side_does_not_change_the_threads_of_the_next(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # It would switch the timer off.
    threads, seen = torch.get_num_threads(), []

    def side(watch, folder):
        seen.append(torch.get_num_threads())
        torch.set_num_threads(threads + 1)
        return 1

    run_race(Race("Work", "runs", side, [Rival("rival", None, [side])]), 1, tmp_path, print)
    assert seen == [threads, threads]


def test_the_inversion_race_runs_where_a_photo_is_dropped_as_a_duplicate(tmp_path):
    size = find_size("small")[1].model_copy(update={"classes": 2, "photos": 3})
    brief = ["da-fusion={steps_per_class=1, images_per_class=1}"]
    load = Workload(size, aviary.load(), tmp_path, False, brief)
    shutil.copyfile(load.test[0][0], load.train[0][0])
    race = generating.textual_inversion(load)
    (folder := tmp_path / "ours").mkdir()
    assert race.ours(Stopwatch(), folder) == 5


def test_the_clock_leaves_out_what_came_before_and_after(monkeypatch):
    monkeypatch.setattr(time, "perf_counter", lambda: now)
    now = 100
    watch = Stopwatch()
    began = watch.now()
    for now, event in ((130, watch.restart), (135, watch.stop), (199, watch.now)):  # noqa: B007
        event()
    assert watch.now() - began == 5


def test_a_large_tensor_is_a_file_that_leaves_nothing_behind(tmp_path):
    with working_in(Workspace(checkpoints=tmp_path)):
        (tensor := large_tensor(20, 2**20))[-1] = 7
    assert tensor[-1].mean() == 7 and not any(tmp_path.iterdir())
    if (maps := Path("/proc/self/maps")).exists():
        assert str(tmp_path) in maps.read_text()


@pytest.mark.parametrize("file", sorted(ROOT.glob("results/speed/*.json")), ids=lambda f: f.stem)
def test_the_docs_have_the_measured_rows(file):
    table = markdown([speed_table(json.loads(file.read_bytes()))])
    rows = [line for line in table.splitlines() if line.startswith("|")]
    assert "\n".join(rows) in (ROOT / "docs/speed.md").read_text("utf-8")


@pytest.mark.slow
def test_the_command_writes_its_rows(tmp_path):
    line = [sys.executable, "-m", "benchmarks", "speed", "--work=input", "--rounds=1"]
    subprocess.run([*line, "--json", tmp_path / "speed.json"], check=True)
    row, *others = json.loads((tmp_path / "speed.json").read_bytes())
    assert (row["work"], row["baseline"]) == ("Input pipeline at 224 px", "official-style")
    assert len(others) == 4
    assert row["ratio"] == pytest.approx(row["rate"] / row["baseline_rate"], abs=1e-3)
