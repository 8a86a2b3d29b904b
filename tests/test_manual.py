"""The manual's links lead somewhere, its commands parse, and its figures are the records'."""

import os
import re
from importlib.metadata import version

import pytest
from manual import PAGES, ROOT, commands
from rich.console import Console
from typer.main import get_command

from benchmarks import __version__
from benchmarks.cli import app
from benchmarks.commands.outline import outline
from benchmarks.commands.reproduce import setups_for
from benchmarks.commands.run import SuiteRun
from benchmarks.graph.code import LIBRARIES
from benchmarks.paper.layouts import layouts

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
        get_command(app).commands[name].make_context(name, options)
    assert len(found) > 30


def test_every_mean_and_deviation_is_in_a_committed_table():
    def figures(files):
        return {
            f for file in files for f in re.findall(r"[\d.]+ ± [\d.]+", file.read_text("utf-8"))
        }

    assert figures(PAGES) and figures(PAGES) <= figures(ROOT.glob("results/*/tables.md"))


@pytest.mark.parametrize("name", layouts())
def test_the_work_of_each_table_is_its_dry_runs(name, tmp_path):
    given = {"datasets": [], "more_methods": [], "seeds": "0", "file": None, "assignments": []}
    setups, notes = setups_for(layouts()[name], profile="paper", **given)
    rows = [cells for _, cells in outline(layouts()[name], setups, tmp_path, notes).rows]
    totals = (f"{sum(row[column].mean or 0 for row in rows):,}" for column in (1, 2, 3))
    page = (ROOT / "docs/reproducing.md").read_text("utf-8")
    assert re.search(rf"^\| `{name}` .* {re.escape(' | '.join(totals))} \|$", page, re.MULTILINE)


@pytest.mark.parametrize("name", ["table1", "table2", "table3", "figure4"])
def test_an_outline_from_sizes_counts_what_the_planner_plans(name, tmp_path):
    given = {"datasets": [], "more_methods": [], "seeds": "0", "file": None, "assignments": []}
    (setup,), notes = setups_for(layouts()[name], profile="smoke", **given)
    places = dict.fromkeys(("data_root", "out", "cache"), tmp_path)
    trials = SuiteRun(setup, **places, dry_run=True, console=Console()).trials
    rows = outline(layouts()[name], [setup], tmp_path, notes).rows
    for method, (_, (count, _, images, _)) in zip(setup.methods, rows, strict=True):
        own = [trial for trial in trials if trial.method == method]
        stages = (stage for trial in own for stage in trial.result.lineage())
        asked = [sum(s.job.arguments["counts"]) for s in stages if s.kind == "plan-requests"]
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
