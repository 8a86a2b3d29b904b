"""Runs in the places where people really start them, and refusals of what is far too large."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.reporting.records import read_records
from methods.errors import InputError
from tests.helpers.commands import command
from tests.helpers.plans import planned

RUN = ["run", "--suite=longtail", "--profile=smoke", "--seeds=0", "--methods=mixup"]
AUGMENT = [sys.executable, "-m", "benchmarks", "augment", "--profile=smoke", "--method=copies"]


def add_namesakes(folder):
    (folder / "methods").mkdir()
    (folder / "methods/__init__.py").write_text("MINE = 1")
    (folder / "baselines.py").write_text("MINE = 1")


@pytest.mark.parametrize(
    "start",
    [
        [sys.executable, "-m", "benchmarks"],
        pytest.param([Path(sys.executable).with_name("sca-bench")], marks=pytest.mark.slow),
    ],
)
def test_beside_packages_of_our_names_and_with_a_long_tmpdir(start, tmp_path):
    add_namesakes(tmp_path)
    (temp := tmp_path / ("slurm" * 20)).mkdir()
    environment = os.environ | {"TMPDIR": str(temp)}
    line = [*start, *RUN, "--set=workers=2"]  # So small a job would otherwise do without Ray.
    result = subprocess.run(line, cwd=tmp_path, env=environment, capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")
    assert len(read_records(tmp_path / "runs")) == 2 and (temp / "ray").is_dir()


def test_the_api_names_a_package_that_hides_ours(tmp_path):
    add_namesakes(tmp_path)
    line = [sys.executable, "-c", "from benchmarks.api import Augmenter"]
    result = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert "methods/__init__.py hides" in result.stderr.splitlines()[-1]


def test_augment_into_an_empty_mount_point(photos, tmp_path):
    (tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs none disk && "$@" && ls -A disk > listing'
    private = ["unshare", "--mount", "sh", "-c", script, "sh"]
    options = {"cwd": tmp_path, "capture_output": True, "text": True}
    if not shutil.which("unshare") or subprocess.run([*private, "true"], **options).returncode:
        pytest.skip("needs a mount of its own")
    result = subprocess.run([*private, *AUGMENT, photos, "--out=disk"], **options)
    assert (result.returncode, result.stderr) == (0, "")
    expected = {*(path.name for path in photos.iterdir()), "metadata.jsonl", "sheet.png"}
    assert set((tmp_path / "listing").read_text().splitlines()) == expected


def test_an_empty_folder_is_filled_and_not_replaced(tmp_path):
    from benchmarks.files import new_folder

    before = tmp_path.stat().st_ino
    with new_folder(tmp_path) as draft:
        (draft / "a").touch()
    assert (tmp_path.stat().st_ino, os.listdir(tmp_path)) == (before, ["a"])  # noqa: PTH208
    with pytest.raises(OSError, match="not empty"), new_folder(tmp_path) as draft:
        (draft / "a").write_text("other")
    assert (tmp_path / "a").read_text() == ""


LATIN_1 = os.fsdecode(b"caf\xe9")


@pytest.mark.parametrize("start", [["data"], [*RUN, "--dataset"], [*AUGMENT[3:], "--out=new"]])
def test_a_class_with_a_latin_1_name_is_refused_by_name(start, photos, tmp_path):
    copy = shutil.copytree(photos, tmp_path / "set")
    (copy / "red").rename(copy / LATIN_1)
    code, _, errors, _ = command(tmp_path, *start, "set")
    assert code == 2 and len(errors) == 1 and r"'caf\xe9'" in errors[0] and "UTF-8" in errors[0]


def test_a_latin_1_photo_is_used_and_a_latin_1_argument_refused(photos, tmp_path):
    copy = shutil.copytree(photos, tmp_path / "set")
    for number, file in enumerate(sorted(copy.glob("red/*"))):
        file.rename(copy / f"red/{LATIN_1}{number}.png")
    assert command(tmp_path, *AUGMENT[3:], "set", "--out=new")[::2] == (0, [])
    assert r"red/caf\\xe9" in (tmp_path / "new/metadata.jsonl").read_text()
    code, _, errors, _ = command(tmp_path, *RUN, "--out", LATIN_1)
    assert code == 2 and r"'caf\xe9' is not UTF-8" in errors[0]


@pytest.mark.parametrize("suite", ["ablation", "quality"])
def test_the_experts_backbone_may_be_spelt_any_way(suite, tmp_path):
    usual, other = (
        planned(tmp_path, ["sca"], *settings, suite=suite)
        for settings in ([], ["backbone=Mini_CNN"])
    )
    assert other.trials[0].result == usual.trials[0].result
    with pytest.raises(InputError, match="Did you mean 'mini-cnn'"):
        planned(tmp_path, ["sca"], "backbone=mini-cn", suite=suite, backbones=["mini-clip"])


@pytest.mark.parametrize(
    "settings",
    [
        ["pool.floor=1000000000"],
        ["pool.multiplier=1e300"],
        ["pool.floor=2000000"],
        ["pool.floor=100000", "pool.shard_size=1"],
        ["sweep.multipliers=[1e7]"],
    ],
)
def test_a_pool_over_the_limit_is_refused(settings, tmp_path):
    with pytest.raises(InputError, match=r"limit of|less than or equal to 50000000"):
        planned(tmp_path, ["sca"], *settings, suite="sweep")


@pytest.mark.parametrize("size", [10**9, 4 * 10**8])
@pytest.mark.parametrize("name", ["labels.csv", "labels.jsonl", "set/metadata.jsonl"])
def test_a_file_of_zeros_is_refused_in_little_memory(name, size, photos, tmp_path):
    import resource

    shutil.copytree(photos, tmp_path / "set")
    with (tmp_path / name).open("wb") as file:
        file.truncate(size)
    result = subprocess.run(
        [sys.executable, "-m", "benchmarks", "data", name.partition("/")[0]],
        cwd=tmp_path,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (5 * 10**8,) * 2),
    )
    assert result.returncode == 2 and "over the limit" in result.stderr
