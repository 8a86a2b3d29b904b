"""The committed records are those of the manual's commands, and its tables are theirs."""

import runpy

import pytest
from typer.main import get_command

from benchmarks.api.preflight import Preflight
from benchmarks.api.results import render_results
from benchmarks.api.run import SuiteRun
from benchmarks.cli.app import build_app
from benchmarks.reporting.experiments import agree, experiments, grouped
from benchmarks.reporting.formats import markdown
from benchmarks.reporting.recording import UNRUN, make_record
from benchmarks.reporting.records import read_records
from benchmarks.reporting.table import cell
from benchmarks.reporting.verdict import verdicts
from tests.helpers.manual import ROOT, commands

NEEDS = {"flowers102": "flowers-102", "waterbirds": "birds-30"}
folders = pytest.mark.parametrize(
    "folder", sorted(path.parent for path in ROOT.glob("results/*/records")), ids=lambda f: f.name
)


@folders
def test_report_rebuilds_the_committed_tables(folder):
    assert render_results(folder, "md", []) == (folder / "tables.md").read_text(encoding="utf-8")


@folders
def test_the_manuals_command_plans_the_committed_trials(folder, request, monkeypatch, tmp_path):
    def by_trial(records):
        return grouped(
            records, lambda r: (r.suite, r.dataset, r.profile, r.name, *r.classes["real"])
        )

    def note_plan(run):
        planned.extend(make_record(own, run.plan, UNRUN) for own in run.trials)

    planned, records = [], read_records(folder)
    monkeypatch.setattr(SuiteRun, "show_plan", note_plan)
    monkeypatch.setattr(Preflight, "show_estimate", lambda preflight: None)
    monkeypatch.chdir(ROOT)
    for arguments in commands(ROOT / "docs/results.md"):
        if f"runs/{folder.name}" in arguments:
            if records[0].dataset != "aviary":
                data = request.getfixturevalue("real_data")(NEEDS[records[0].dataset]).parent
                request.getfixturevalue("hub_model")("transformers", "facebook/dinov2-small")
                arguments = [own.replace("DATA", str(data)) for own in arguments]
            places = ["--out", str(tmp_path), "--cache", str(tmp_path / "cache")]
            get_command(build_app()).main([*arguments, *places, "--dry-run"], standalone_mode=False)
    planned, committed = by_trial(planned), by_trial(records)
    assert planned.keys() == committed.keys()
    # A setting that is newer than a record does not outdate it. Another value of one does.
    for some, others in ((planned, committed), (committed, planned)):
        for trial, own in some.items():
            for record in own:
                assert any(agree(record.settings, other.settings) for other in others[trial]), trial


def test_the_readme_has_the_main_commands_figures():
    (experiment,) = experiments(read_records(ROOT / "results/default"))
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [line for line in readme.splitlines() if line.startswith("|") and "±" in line] == [
        f"| {row.title} | {' | '.join(cell(row.values(m)).text for m in experiment.columns)} |"
        for row in experiment.rows
    ]
    assert next(verdicts(experiment)) in readme.replace("\n> ", " ")


def test_the_readmes_figures_are_of_the_pinned_libraries():
    pins = (ROOT / "constraints.txt").read_text().splitlines()
    for record in read_records(ROOT / "results/default"):
        assert {f"{name}=={own}" for name, own in record.provenance["libraries"].items()} <= {*pins}


def test_the_claims_page_has_the_records_differences():
    page = (ROOT / "docs/claims.md").read_text("utf-8")
    for table in runpy.run_path(str(ROOT / "results/claims.py"))["tables"]():
        assert markdown([table]) in page


def test_the_mini_profile_has_the_settings_that_the_search_chose(configure):
    chosen = configure(profile="mini", file=ROOT / "results/tuning/tuned.toml")
    further = {"tuned": {"sca"}}  # SCA had tries beyond this search, which the profile states.
    assert chosen.model_dump(exclude=further) == configure(profile="mini").model_dump(
        exclude=further
    )
