"""The package works outside its checkout."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from benchmarks.reporting.records import read_records

pytestmark = pytest.mark.survival
ROOT = Path(__file__).parents[2]
MAIN = ["run", "--suite", "longtail", "--methods", "sca,difffusion"]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_the_main_job_from_an_empty_folder(source, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    environment, empty = tmp_path / "mon environnement é", tmp_path / "Zoë's résultats 1"
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    pip = [environment / "bin/python", "-m", "pip", "-q"]
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, ROOT], check=True)
        (package,) = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", "--no-deps", package], check=True)
    # It borrows our 7 GB of libraries. A plain path does not bring the editable checkout along.
    (site,) = environment.glob("lib/*/site-packages")
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    empty.mkdir()
    where = [environment / "bin/python", "-c", "import benchmarks; print(benchmarks.__file__)"]
    assert subprocess.check_output(where, cwd=empty, text=True).startswith(str(site))
    line = [environment / "bin/sca-bench", *MAIN, "--profile", "smoke", "--seeds", "0"]
    result = subprocess.run(line, cwd=empty, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    records = read_records(empty / "runs")
    assert {record.method for record in records} == {"vanilla", "copies", "sca", "da-fusion"}
