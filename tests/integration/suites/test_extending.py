"""A protocol and a dataset from outside the package, each one file, as the manual shows them."""

import os
import re
import subprocess
import sys

import pytest

from benchmarks.datasets.dataset import TestSet
from benchmarks.reporting.experiments import experiments
from benchmarks.reporting.records import read_records
from methods.errors import InputError
from tests.helpers.commands import command
from tests.helpers.edits import replace_in
from tests.helpers.images import blobs, save
from tests.helpers.manual import ROOT, commands
from tests.helpers.plans import GHOST, planned

pytestmark = pytest.mark.usefixtures("own_registry")
PAGE = (ROOT / "docs/internals.md").read_text("utf-8")
NOISE, TRAPS = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
NOISE_RUN, TRAPS_RUN = (
    [*line, "--profile=smoke", "--seeds=0"] for line in commands(ROOT / "docs/internals.md")
)


@pytest.fixture
def noise(tmp_path):
    (tmp_path / "noise.py").write_text(NOISE)
    return f"{tmp_path}/noise.py:LabelNoise"


@pytest.fixture
def traps(tmp_path):
    for number in range(30):
        part = "train" if number < 12 else "day" if number < 24 else "night"
        save(blobs(number), tmp_path / "photos" / part / "ab"[number % 2] / f"{number}.png")
    (tmp_path / "traps.py").write_text(TRAPS)
    return f"{tmp_path}/traps.py:TRAPS"


def test_label_noise_runs_on_ray_and_is_reported_without_its_file(noise, tmp_path):
    assert command(tmp_path, *NOISE_RUN)[::2] == (0, [])
    (tmp_path / "noise.py").unlink()
    (experiment,) = experiments(read_records(tmp_path / "runs"))
    assert (experiment.first.suite, experiment.first.settings["label-noise"]) == (
        "label-noise",
        {"share": 0.4},
    )
    assert [row.title for row in experiment.rows] == ["Vanilla", "Mixup"]
    assert list(experiment.columns) == ["top1", "balanced"]
    assert experiment.title.startswith("Accuracy (%) with wrong labels on Aviary")
    for options in (["--write"], []):
        assert command(tmp_path, "check", "--thresholds=bounds.toml", *options)[::2] == (0, [])


def test_every_method_learns_the_wrong_labels_and_is_tested_on_the_true_ones(noise, tmp_path):
    run = planned(tmp_path, ["vanilla", "sca"], "label-noise.share=0.4", suite=noise)
    dataset = run.plan.dataset
    given = {
        stage.spec.train.labels for stage in run.targets.lineage if hasattr(stage.spec, "train")
    }
    (labels,) = given
    assert sum(a != b for a, b in zip(labels, dataset.train.labels, strict=True)) == 1200
    assert run.trials[0].result.spec.labels == TestSet(dataset.test).capped(3).images.labels


def test_other_settings_or_code_of_a_protocol_make_another_table(noise, tmp_path):
    def unrun(*settings, seeds="0"):
        return planned(tmp_path, ["vanilla"], *settings, suite=noise, seeds=seeds).unrun_records

    records = [*unrun(), *unrun(seeds="1"), *unrun("label-noise.share=0.5", seeds="2")]
    replace_in(tmp_path / "noise.py", '"noise"', '"other noise"')
    tables = experiments([*records, *unrun(seeds="3")])
    assert sorted(table.rows[0].seeds for table in tables) == [(0, 1), (2,), (3,)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(Protocol[NoiseSettings])", "", "is no protocol"),
        ('"balanced"', '"balance"', "Did you mean 'balanced'"),
        ("    columns =", '    name = "longtail"\n    columns =', "already"),
        ("    columns =", '    name = "pool"\n    columns =', "another setting"),
        ("    columns =", '    name = "mixup"\n    columns =', "another setting"),
        ("Share = 0.2", "Share", "needs a default"),
        ("return replace(", "replace(", "must return"),
        ("% classes", "+ classes", "must return"),
    ],
)
def test_a_faulty_protocol_is_refused(old, new, message, noise, tmp_path):
    replace_in(tmp_path / "noise.py", old, new)
    with pytest.raises(InputError, match=message):
        planned(tmp_path, ["vanilla"], suite=noise)


def test_a_dataset_brings_the_groups_of_its_shifted_test(traps, tmp_path):
    options = ["--in-process", "--set=test_images_per_class=none"]
    assert command(tmp_path, *TRAPS_RUN, *options)[::2] == (0, [])
    (experiment,) = experiments(read_records(tmp_path / "runs"))
    assert list(experiment.columns.values()) == ["Day", "Night", "Avg.", "Worst"]
    for record in (row.first for row in experiment.rows):
        day, night = record.metrics["day"], record.metrics["night"]
        assert record.outcomes.strata == [12, 6]
        assert record.metrics["top1"] == pytest.approx((2 * day + night) / 3)
        assert record.metrics["group_mean"] == pytest.approx((day + night) / 2)
        assert record.metrics["worst_group"] == min(day, night)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"traps"', '"CUB"', "already"),
        ("TRAPS = DatasetEntry", "TRAPS = 1  # ", "is no dataset"),
        ('"night": "Night"', '"dusk": "Dusk"', "one of the entry's groups"),
        ('images("train")', 'images("absent")', "a split is empty"),
        ('"day": "Day"', '"top1": "Day"', "name of a metric"),
    ],
)
def test_a_faulty_dataset_is_refused(old, new, message, traps, tmp_path):
    replace_in(tmp_path / "traps.py", old, new)
    with pytest.raises(InputError, match=message):
        planned(tmp_path / "photos", ["vanilla"], suite="ood", dataset=traps)


def test_a_package_offers_both_by_name(traps, tmp_path):
    (tmp_path / "noise.py").write_text(NOISE)
    (info := tmp_path / "parcel-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: parcel\nVersion: 1\n")
    points = "[sca_bench.protocols]\nnoisy = noise:LabelNoise\n[sca_bench.datasets]\n"
    (info / "entry_points.txt").write_text(points + "traps = traps:TRAPS\n")
    options = ["--suite=noisy", "--dataset=traps", "--data-root=photos", "--set=noisy.share=0.5"]
    assert (
        command(tmp_path, "run", *options, "--profile=smoke", "--seeds=0", "--in-process")[0] == 0
    )
    (record,) = read_records(tmp_path / "runs")
    assert (record.suite, record.dataset, record.settings["noisy"]) == (
        "noisy",
        "traps",
        {"share": 0.5},
    )


def test_in_process_shows_prints_and_stops_at_breakpoints(tmp_path):
    stop = "        made = []\n        print('asked for', len(requests))\n        breakpoint()\n"
    (tmp_path / "ghost.py").write_text(GHOST.replace("        made = []\n", stop))
    line = [sys.executable, "-m", "benchmarks", "run", "--suite=longtail", "--profile=smoke"]
    line += ["--seeds=0", "--methods=ghost.py:Ghost", "--set=add_copies=false", "--in-process"]

    def typing(text):
        environment = os.environ | {"PYTHONBREAKPOINT": ""}
        return subprocess.run(
            line, input=text, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    stopped = typing("quit\ny\n")
    assert stopped.returncode != 0 and not list(tmp_path.glob("runs/failures/*"))
    result = typing("p self.settings.size + 1\ncontinue\n")
    assert (
        result.returncode == 0 and "asked for 60" in result.stdout and "(Pdb) 129" in result.stdout
    )
