"""The regression gate: a short real run, in which SCA must stay ahead of vanilla and `copies`.

It is the longest test, so its folder's name puts it first, and the others run beside it.
"""

import os
import shutil
import subprocess
import sys

import pytest

from tests.helpers.manual import ROOT

RUN = "run --suite longtail --methods sca --config results/gate/settings.toml --seeds 7"
ON_ONE_CORE = "--in-process --set threads=1"


def gate(source, out):
    """Runs the code that is in `source`, and returns how `check` ended."""

    def benchmarks(*arguments):
        line = [sys.executable, "-m", "benchmarks", *arguments]
        variables = os.environ | {"PYTHONPATH": str(source)}
        return subprocess.run(line, cwd=source, env=variables, capture_output=True, text=True)

    ran = benchmarks(*RUN.split(), *ON_ONE_CORE.split(), "--out", out)
    assert ran.returncode == 0, ran.stderr
    checked = benchmarks("check", out, "--thresholds", "results/gate/thresholds.toml")
    print(checked.stdout, checked.stderr)
    return checked


def test_the_results_are_within_their_bounds(tmp_path):
    assert gate(ROOT, tmp_path).returncode == 0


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
def test_the_gate_fails_on_broken_code(file, old, new, tmp_path):
    for name in ("benchmarks", "methods", "sca", "baselines", "results"):
        shutil.copytree(ROOT / name, tmp_path / name)
    source = (tmp_path / file).read_text()
    assert source.count(old) == 1
    (tmp_path / file).write_text(source.replace(old, new))
    checked = gate(tmp_path, tmp_path / "gate")
    assert checked.returncode == 1 and "TOO LOW" in checked.stdout
