"""The committed records are those of the manual's commands, and its tables are theirs."""

import json
import runpy

import pytest
from manual import ROOT, commands
from typer.main import get_command

from benchmarks.cli import app
from benchmarks.commands.preflight import Preflight
from benchmarks.commands.report import report
from benchmarks.commands.run import SuiteRun
from benchmarks.execution.failures import Failure
from benchmarks.report.experiments import agree, experiments, grouped
from benchmarks.report.formats import markdown
from benchmarks.report.recording import make_record
from benchmarks.report.records import read_records
from benchmarks.report.table import cell

folders = pytest.mark.parametrize(
    "folder", sorted(path.parent for path in ROOT.glob("results/*/records")), ids=lambda f: f.name
)


@folders
def test_report_rebuilds_the_committed_tables(folder):
    assert report(folder, "md", []) == (folder / "tables.md").read_text(encoding="utf-8")


@folders
def test_the_manuals_command_plans_the_committed_trials(folder, request, monkeypatch, tmp_path):
    def by_trial(records):
        return grouped(
            records, lambda r: (r.suite, r.dataset, r.profile, r.name, *r.classes["real"])
        )

    def note_plan(run):
        planned.extend(make_record(own, run.plan, Failure("", "")) for own in run.trials)

    planned, records = [], read_records(folder)
    monkeypatch.setattr(SuiteRun, "show_plan", note_plan)
    monkeypatch.setattr(Preflight, "show_estimate", lambda preflight: None)
    monkeypatch.chdir(ROOT)
    for arguments in commands(ROOT / "docs/results.md"):
        if f"runs/{folder.name}" in arguments:
            if records[0].dataset != "aviary":
                data = request.getfixturevalue("shared_data")
                request.getfixturevalue("hub_model")("transformers", "facebook/dinov2-small")
                arguments = [own.replace("DATA", str(data)) for own in arguments]
            places = ["--out", str(tmp_path), "--cache", str(tmp_path / "cache")]
            get_command(app).main([*arguments, *places, "--dry-run"], standalone_mode=False)
    planned, committed = by_trial(planned), by_trial(records)
    assert planned.keys() == committed.keys()
    # A setting that is newer than a record does not outdate it. Another value of one does.
    for some, others in ((planned, committed), (committed, planned)):
        for trial, own in some.items():
            for record in own:
                assert any(agree(record.settings, other.settings) for other in others[trial]), trial


def test_the_readme_has_the_long_tails_figures():
    def figures(*names):
        found = (
            own for name in names for own in experiments(read_records(ROOT / "results" / name))
        )
        return {
            row.title: f"{cell(row.values('top1')).text} | {cell(row.values('tail')).text}"
            for experiment in found
            for row in experiment.rows
        }

    aviary, flowers = figures("aviary-longtail", "aviary-rebalancers"), figures("flowers-longtail")
    shown = [line for line in (ROOT / "README.md").read_text("utf-8").splitlines() if "±" in line]
    assert len(shown) > 4
    for line in shown:
        title = line.split(" | ")[0].removeprefix("| ")
        assert line == f"| {title} | {aviary[title]} | {flowers[title]} |"


def test_the_claims_page_has_the_records_differences():
    page = (ROOT / "docs/claims.md").read_text("utf-8")
    for table in runpy.run_path(str(ROOT / "results/claims.py"))["tables"]():
        assert markdown([table]) in page


def test_the_mini_profile_has_the_settings_that_the_search_chose(configure):
    search = json.loads((ROOT / "results/tuning-mini.json").read_text())
    for tries in filter(None, search.values()):
        best = max(tries, key=lambda own: own["balanced"])["settings"]
        chosen = configure(*best.items(), profile="mini")
        assert chosen.model_dump() == configure(profile="mini").model_dump()
