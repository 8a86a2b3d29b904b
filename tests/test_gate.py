"""`check`, and that the thresholds under results/ catch a broken SCA."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from made_up import record, seeds
from test_input import command

from benchmarks.commands.report import check
from benchmarks.report.gate import read_thresholds
from benchmarks.report.records import mark_used
from methods.errors import InputError

ROOT = Path(__file__).parents[1]


def run(out, records):
    mark_used(out, [own.save(out) for own in records])


@pytest.fixture
def out(tmp_path):
    run(tmp_path, [*seeds("vanilla", [50, 52, 54]), *seeds("sca", [60, 62.1, 64])])
    return tmp_path


@pytest.mark.parametrize(
    ("lines", "verdict"),
    [
        ("at_least = 62\nat_most = 63\nwas = 60", "+2.0        ok"),
        ("at_least = 62.1", "TOO LOW"),
        ("at_most = 62", "TOO HIGH"),
        ("minus = 'vanilla'\nat_least = 10", "ok"),
        ("minus = 'vanilla'\nat_least = 11", "TOO LOW"),
        ("minus = 'copies'\nat_least = 0", "MISSING"),
        ("rebalance = 'lws'\nat_least = 0", "MISSING"),
        ("dataset = 'cub'\nat_least = 0", "MISSING"),
    ],
)
def test_floors_ceilings_margins_and_missing_cells(lines, verdict, out):
    (file := out / "t.toml").write_text(f"[[check]]\nmethod = 'sca'\nmetric = 'top1'\n{lines}")
    text, holds = check(out, file, False)
    assert text.split()[-len(verdict.split()) :] == verdict.split() and holds == ("ok" in verdict)


@pytest.mark.parametrize(
    "text",
    ["", "[[check]]\nmethod='a'\nmetric='b'", "[[check]]\nmethod='a'\nmetric='b'\natleast=1"],
)
def test_thresholds_that_cannot_fail_are_refused(text, tmp_path):
    (tmp_path / "t.toml").write_text(text)
    with pytest.raises(InputError, match="check"):
        read_thresholds(tmp_path / "t.toml")


def test_written_thresholds_hold_for_their_run_and_catch_a_later_one(out):
    check(out, file := out / "t.toml", True)
    bounds = {(c.method, c.metric, c.minus): (c.at_least, c.at_most) for c in read_thresholds(file)}
    assert bounds["vanilla", "top1", None] == (46, 58) and bounds["sca", "top1", "vanilla"] == (
        8,
        12,
    )
    assert command(out, "check", ".", "--thresholds", file)[0] == 0
    run(out, seeds("sca", [57, 59, 61], settings={"sca": "changed"}))
    code, text, *_ = command(out, "check", ".", "--thresholds", file)
    assert code == 1 and text.count("TOO LOW") == 1
    run(out, [record("vanilla", 3, error="it broke")])
    assert "FAILED" in check(out, file, False)[0]
    with pytest.raises(InputError, match="exists"):
        check(out, file, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("sca/synthesizer.py", "image_tokens=self.adapter", "image_tokens=0 * self.adapter"),
        (
            "methods/data/mixture.py",
            "        self.synthetic_fraction = s",
            "        shuffled = random_for(0).permutation(targets[len(real) :]).tolist()\n"
            "        targets[len(real) :] = array('q', shuffled)\n"
            "        self.synthetic_fraction = s",
        ),
    ],
    ids=["no image conditioning", "shuffled labels"],
)
def test_cis_gate_fails_on_broken_code(file, old, new, tmp_path):
    for name in ("benchmarks", "methods", "sca", "baselines", "results"):
        shutil.copytree(ROOT / name, tmp_path / name)
    source = (tmp_path / file).read_text()
    assert source.count(old) == 1
    (tmp_path / file).write_text(source.replace(old, new))
    lines = [
        line.split()[1:]
        for line in (ROOT / "tox.ini").read_text().splitlines()
        if "-m benchmarks" in line
    ]
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path)}, "text": True}
    ran, checked = (
        subprocess.run(
            [sys.executable, *(w.replace("{env_tmp_dir}", ".") for w in line)],
            capture_output=True,
            **options,
        )
        for line in lines
    )
    print(checked.stdout)
    assert (ran.returncode, checked.returncode) == (0, 1) and "TOO LOW" in checked.stdout
