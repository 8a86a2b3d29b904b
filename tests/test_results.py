"""The committed records still open, and the committed tables and the README are theirs."""

import json
from pathlib import Path

import pytest

from benchmarks.commands.report import report
from benchmarks.report.experiments import experiments
from benchmarks.report.records import read_records
from benchmarks.report.table import cell

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("folder", ["current", "flowers-generators", "steps"])
def test_report_rebuilds_the_committed_tables(folder):
    out = ROOT / "results" / folder
    assert report(out, "md", []) == (out / "tables.md").read_text(encoding="utf-8")


def test_the_readme_has_the_aviarys_figures():
    found = experiments(read_records(ROOT / "results/current"))
    (aviary,) = (e for e in found if (e.first.suite, e.first.dataset) == ("longtail", "aviary"))
    lines = {
        f"| {cell(r.values('top1')).text} | {cell(r.values('tail')).text} |" for r in aviary.rows
    }
    shown = [line for line in (ROOT / "README.md").read_text("utf-8").splitlines() if "±" in line]
    assert len(shown) > 4 and all(line.endswith(tuple(lines)) for line in shown)


def test_the_mini_profile_has_the_settings_that_the_search_chose(configure):
    search = json.loads((ROOT / "results/tuning-mini.json").read_text())
    for tries in filter(None, search.values()):
        best = max(tries, key=lambda own: own["balanced"])["settings"]
        chosen = configure(*best.items(), profile="mini")
        assert chosen.model_dump() == configure(profile="mini").model_dump()
