"""Makes tables and the HTML report from a folder's records, without torch or Ray."""

from collections.abc import Sequence
from pathlib import Path

from benchmarks.files import write_text
from benchmarks.reporting.experiments import experiments
from benchmarks.reporting.formats import FORMATS
from benchmarks.reporting.paper_layouts import find_layout, layouts
from benchmarks.reporting.paper_tables import paper_tables
from benchmarks.reporting.records import read_records
from benchmarks.reporting.suite_tables import suite_tables
from methods.errors import choose


def render_results(out: Path, form: str, names: Sequence[str]) -> str:
    """Returns the text to print. `names` are the paper's tables; without any, each suite's."""
    names = list(layouts()) if "all" in names else names
    form, chosen = choose("format", form, [*FORMATS, "html"]), list(map(find_layout, names))
    found = experiments(read_records(out))
    if form == "html":
        from benchmarks.reporting.html import html  # Its templates are slow to load.

        shapes = (paper_tables(layout, found) for layout in chosen or layouts().values())
        paper = [table for tables in shapes if chosen or len(tables) > 1 for table in tables]
        write_text(file := out / "report.html", html(out, found, paper))
        return f"{file}\n"
    if chosen:
        return FORMATS[form]([table for layout in chosen for table in paper_tables(layout, found)])
    return FORMATS[form]([table for experiment in found for table in suite_tables(experiment)])
