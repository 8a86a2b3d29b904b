"""Turns the records in some results folders into tables, figures, a report or a data frame."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks.files import write_text
from benchmarks.reporting.comparison import comparisons
from benchmarks.reporting.experiments import Experiment, experiments
from benchmarks.reporting.formats import FORMATS, latex_fragment
from benchmarks.reporting.paper_layouts import find_layout, layouts
from benchmarks.reporting.paper_tables import paper_tables
from benchmarks.reporting.records import read_records
from benchmarks.reporting.suite_tables import suite_tables
from benchmarks.reporting.thresholds import ALIASES
from benchmarks.reporting.tidy import tidy_csv, trial_rows
from methods.errors import choose, plain

if TYPE_CHECKING:
    from pandas import DataFrame


def read_experiments(folders: Sequence[Path], methods: Sequence[str] = ()) -> list[Experiment]:
    """The folders' records as one, and only those of `methods` if any are named."""
    records = read_records(*folders)
    present = {record.method for record in records}
    wanted = {choose("method", ALIASES.get(plain(name), name), present) for name in methods}
    return experiments([record for record in records if record.method in (wanted or present)])


def render_results(
    out: Path,
    form: str,
    names: Sequence[str],
    others: Sequence[Path] = (),
    methods: Sequence[str] = (),
) -> str:
    """Returns the text to print. `names` are the paper's tables; without any, each suite's.

    The records of the `others` folders join those of `out`.
    """
    names = list(layouts()) if "all" in names else names
    form, chosen = choose("format", form, [*FORMATS, "html"]), list(map(find_layout, names))
    found = read_experiments([out, *others], methods)
    if form == "html":
        from benchmarks.reporting.html import html  # Its templates are slow to load.

        shapes = (paper_tables(layout, found) for layout in chosen or layouts().values())
        paper = [table for tables in shapes if chosen or len(tables) > 1 for table in tables]
        write_text(file := out / "report.html", html([out, *others], found, paper))
        return f"{file}\n"
    if chosen:
        return FORMATS[form]([table for layout in chosen for table in paper_tables(layout, found)])
    if form == "csv":
        return tidy_csv(found)
    tables = [table for experiment in found for table in suite_tables(experiment)]
    return FORMATS[form]([*tables, *(comparison.table() for comparison in comparisons(found))])


def write_for_paper(found: Sequence[Experiment], folder: Path) -> list[Path]:
    """Writes each comparison's LaTeX and curves, and the LaTeX of each table that is in none."""
    from benchmarks.reporting.curves import write_curves  # It imports matplotlib.

    files, compared = [], comparisons(found)
    tables = {comparison.name: comparison.table() for comparison in compared}
    for one in (e for e in found if not any(e in comparison.columns for comparison in compared)):
        name = one.first.run_name
        tables[f"{name}-{len(tables)}" if name in tables else name] = suite_tables(one)[0]
    for name, table in tables.items():
        write_text(file := folder / f"{name}.tex", latex_fragment([table]))
        files.append(file)
    return files + [file for comparison in compared for file in write_curves(comparison, folder)]


def as_frame(found: Sequence[Experiment]) -> DataFrame:
    from pandas import DataFrame

    return DataFrame(trial_rows(found))


def load_results(*folders: str | os.PathLike[str]) -> DataFrame:
    """Returns a row for each trial in those results folders, as `report --format csv` prints."""
    return as_frame(read_experiments([Path(folder).expanduser() for folder in folders or ["runs"]]))
