"""`report` and `check`: from records alone, without torch or Ray."""

from collections.abc import Sequence
from pathlib import Path

from benchmarks.files import write_text
from benchmarks.paper.layouts import find_layout, layouts
from benchmarks.paper.tables import paper_tables
from benchmarks.report.experiments import experiments
from benchmarks.report.formats import FORMATS, terminal
from benchmarks.report.gate import Gate
from benchmarks.report.records import read_records
from benchmarks.report.suite_tables import suite_tables
from benchmarks.report.thresholds import read_thresholds, thresholds_text
from methods.errors import InputError, choose


def report(out: Path, form: str, names: Sequence[str]) -> str:
    """The text to print. `names` are of the paper's tables; without any, each suite's own."""
    names = list(layouts()) if "all" in names else names
    form, chosen = choose("format", form, [*FORMATS, "html"]), list(map(find_layout, names))
    found = experiments(read_records(out))
    if form == "html":
        from benchmarks.report.html import html

        shapes = (paper_tables(layout, found) for layout in chosen or layouts().values())
        paper = [table for tables in shapes if chosen or len(tables) > 1 for table in tables]
        write_text(file := out / "report.html", html(out, found, paper))
        return f"{file}\n"
    if chosen:
        return FORMATS[form]([table for layout in chosen for table in paper_tables(layout, found)])
    return FORMATS[form]([table for experiment in found for table in suite_tables(experiment)])


def check(out: Path, thresholds: Path, write: bool) -> tuple[str, bool]:
    """The text to print, and whether all is well."""
    if write and thresholds.exists():
        raise InputError(f"{thresholds} exists. Remove it, or name a new file.")
    if write:
        write_text(thresholds, thresholds_text(Gate(out).new_checks()))
        return f"Wrote {thresholds}\n", True
    checks = read_thresholds(thresholds)
    table, holds = Gate(out).judge(checks)
    return terminal([table]), holds
