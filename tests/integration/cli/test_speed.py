"""The baselines do the work that we do, and our fast paths match the libraries'. No timings."""

import json
import subprocess
import sys
import time
from pathlib import Path
from random import Random

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.transforms import InterpolationMode, RandAugment, RandomResizedCrop
from torchvision.transforms.autoaugment import _apply_op

from benchmarks.cli.speed import generating
from benchmarks.cli.speed.command import speed_table
from benchmarks.cli.speed.race import Stopwatch
from benchmarks.cli.speed.workload import Workload, find_size
from benchmarks.datasets import aviary
from benchmarks.reporting.formats import markdown
from methods.data.augment import OPERATIONS, Augment, crop_box
from methods.memory import large_tensor
from methods.settings import Augmentation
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
    assert generating.sample_stock(load, method, batch, 8, Stopwatch(), theirs) == 8
    first, second = (np.stack([*map(Image.open, sorted(f.iterdir()))]) for f in (ours, theirs))
    assert np.abs(first.astype(int) - second).max() <= 2


def test_the_clock_leaves_out_what_came_before_and_after(monkeypatch):
    monkeypatch.setattr(time, "perf_counter", lambda: now)
    now = 100
    watch = Stopwatch()
    began = watch.now()
    for now, event in ((130, watch.restart), (135, watch.stop), (199, watch.now)):  # noqa: B007
        event()
    assert watch.now() - began == 5


@pytest.mark.parametrize("magnitude", [4, 9, 30])
@pytest.mark.parametrize("sign", [1, -1])
def test_randaugments_operations_are_torchvisions(magnitude, sign, birds):
    image = birds.pictures[0].open()
    space = RandAugment()._augmentation_space(31, image.size)
    assert list(space) == list(OPERATIONS)
    for name, (levels, signed) in space.items():
        level = float(levels[magnitude]) * (sign if signed else 1) if levels.ndim else 0
        theirs = _apply_op(image, name, level, InterpolationMode.BILINEAR, None)
        ours = OPERATIONS[name](image, sign * magnitude / 30)
        # Its levels are float32, which can tip a pixel over the image's edge.
        assert (np.abs(np.asarray(ours, int) - np.asarray(theirs)) > 1).mean() < 0.005, name


@pytest.mark.parametrize("size", [(64, 64), (200, 120), (30, 400)])
def test_crops_are_distributed_as_torchvisions(size):
    torch.manual_seed(0)
    image, rng = Image.new("RGB", size), Random(0)
    drawn = (RandomResizedCrop.get_params(image, (0.5, 1), (3 / 4, 4 / 3)) for _ in range(1500))
    theirs = np.array([(left, top, left + w, top + h) for top, left, h, w in drawn])
    ours = np.array([crop_box(*size, 0.5, rng) for _ in range(1500)])
    for statistic in (np.mean, np.std):
        assert statistic(ours, 0) == pytest.approx(statistic(theirs, 0), abs=max(size) / 70)


def test_an_images_augmentation_does_not_depend_on_its_micro_batch(birds):
    pixels_at = Augment(Augmentation(), 32).batches("", 0, lambda _, rows: birds.pictures[rows])
    whole = pixels_at(3, slice(0, 8))
    assert whole[4:].equal(pixels_at(3, slice(4, 8))) and not whole.equal(pixels_at(4, slice(0, 8)))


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
    line = [sys.executable, "-m", "benchmarks", "speed", "--work=rebalancers", "--rounds=1"]
    subprocess.run([*line, "--json", tmp_path / "speed.json"], check=True)
    (row,) = json.loads((tmp_path / "speed.json").read_bytes())
    assert (row["work"], row["baseline"], row["target"]) == ("LWS and cRT", "official-style", 20)
    assert row["ratio"] == pytest.approx(row["rate"] / row["baseline_rate"], abs=1e-3)
