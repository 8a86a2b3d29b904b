"""The manual's links lead somewhere, its commands parse, and its figures are the records'."""

import os
import re
import tomllib
from importlib.metadata import version

import pytest
from rich.console import Console
from typer.main import get_command

from benchmarks import __version__
from benchmarks.api.folders import Folders
from benchmarks.api.run import SuiteRun
from benchmarks.cli import reproduce
from benchmarks.cli.app import build_app
from benchmarks.engine.code import LIBRARIES
from benchmarks.reporting.outline import outline
from benchmarks.reporting.paper_layouts import layouts
from benchmarks.reporting.records import read_records
from tests.helpers.commands import invoke
from tests.helpers.manual import PAGES, ROOT, commands

pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pages
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", own).lower().replace(" ", "-") for own in headings]
            assert anchor in slugs, f"{file}#{anchor}"


def test_every_command_parses():
    found = [arguments for page in PAGES for arguments in commands(page)]
    for name, *options in found:
        get_command(build_app()).commands[name].make_context(name, options)
    assert len(found) > 30


def test_every_mean_and_deviation_is_in_a_committed_table():
    def figures(files):
        return {
            f for file in files for f in re.findall(r"[\d.]+ ± [\d.]+", file.read_text("utf-8"))
        }

    assert figures(PAGES) and figures(PAGES) <= figures(ROOT.glob("results/*/tables.md"))


@pytest.fixture
def outlined(monkeypatch, tmp_path):
    """The runs that `reproduce --dry-run` specifies for a table, and its outline of them."""

    def outlined(name, profile):
        seen = []

        def watched(layout, runs, *more):
            seen.extend([runs, table := outline(layout, runs, *more)])
            return table

        monkeypatch.setattr(reproduce, "outline", watched)
        reproduce.reproduce(name, profile, data_root=tmp_path, seeds="0", dry_run=True)
        return seen

    return outlined


@pytest.mark.parametrize("name", layouts())
def test_the_work_of_each_table_is_its_dry_runs(name, outlined):
    rows = [cells for _, cells in outlined(name, "paper")[1].rows]
    totals = (f"{sum(row[column].mean or 0 for row in rows):,}" for column in (1, 2, 3))
    page = (ROOT / "docs/reproducing.md").read_text("utf-8")
    assert re.search(rf"^\| `{name}` .* {re.escape(' | '.join(totals))} \|$", page, re.MULTILINE)


@pytest.mark.parametrize("name", ["table1", "table2", "table3", "figure4"])
def test_an_outline_from_sizes_counts_what_the_planner_plans(name, outlined, tmp_path):
    (run,), table = outlined(name, "smoke")
    trials = SuiteRun(run, Folders(tmp_path, tmp_path, tmp_path), Console()).trials
    for method, (_, (count, _, images, _)) in zip(run.methods, table.rows, strict=True):
        own = [trial for trial in trials if trial.method == method]
        stages = (stage for trial in own for stage in trial.result.lineage())
        asked = [sum(s.spec.counts) for s in stages if s.kind == "plan-requests"]
        assert (count.mean, images.mean) == (len(own), max(asked, default=0))


def test_the_citation_and_the_changelog_have_this_version():
    assert f"\nversion: {__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
    assert f"# Changelog\n\n## {__version__}\n" in (ROOT / "CHANGELOG.md").read_text("utf-8")


def test_both_of_the_readmes_commands_install_the_pinned_libraries():
    pins = dict(re.findall(r"^(\S+)==(\S+)$", (ROOT / "constraints.txt").read_text(), re.MULTILINE))
    assert pins.keys() >= set(LIBRARIES)
    assert "pip install -q -c constraints.txt -e ." in (ROOT / "README.md").read_text("utf-8")
    if "TOX_ENV_NAME" in os.environ:  # The test command has just made this environment.
        assert {name: version(name) for name in pins} == pins


@pytest.mark.usefixtures("own_registry")
def test_the_method_tutorial_tunes_and_compares_its_method(tmp_path, monkeypatch):
    page = ROOT / "docs/tutorial-method.md"
    code = re.search(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)[1]
    assert code.count("\n") <= 25  # The README says so.
    (tmp_path / "erase.py").write_text(code)
    monkeypatch.chdir(tmp_path)
    for arguments in commands(page):
        assert invoke(*arguments, "--profile=smoke", "--seeds=0", "--in-process")[0] == 0
    tuned = tomllib.loads((tmp_path / "runs/erase-tuning/tuned.toml").read_text())
    assert [tuned["tuned"][name]["tries"] for name in ("erase", "mixup")] == [4, 4]
    compared = {record.method for record in read_records(tmp_path / "runs/erase")}
    assert compared == {"vanilla", "mixup", "erase"}
