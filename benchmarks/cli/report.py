"""`report`: tables from records."""

import sys
from io import TextIOWrapper
from typing import Annotated, cast

from typer import Option

from benchmarks.api.results import render_results
from benchmarks.cli.options import DEFAULT_OUT, Results
from methods.errors import comma_separated


def report(
    out: Results = DEFAULT_OUT,
    form: Annotated[
        str, Option("--format", help="terminal, md, latex, csv, or html for OUT/report.html.")
    ] = "terminal",
    table: Annotated[
        str | None,
        Option(metavar="table3,figure4|all", help="In the shapes of the paper's tables."),
    ] = None,
) -> None:
    """Make tables, or one HTML report, from the records."""
    if form != "terminal":  # The text is for a file, whatever the terminal can show.
        cast(TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8")
    print(render_results(out.expanduser(), form, comma_separated(table)), end="")
