"""`report`: tables from records."""

import sys
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated, cast

from typer import Argument, Option

from benchmarks.api.folders import writable
from benchmarks.api.results import read_experiments, render_results, write_for_paper
from benchmarks.cli.options import DEFAULT_OUT
from methods.errors import comma_separated


def report(
    folders: Annotated[
        list[Path] | None, Argument(help="Folders that `run` wrote. [default: runs]")
    ] = None,
    form: Annotated[
        str, Option("--format", help="terminal, md, latex, latex-fragment, csv or html.")
    ] = "terminal",
    table: Annotated[
        str | None,
        Option(metavar="table3,figure4|all", help="In the shapes of the paper's tables."),
    ] = None,
    methods: Annotated[str, Option(metavar="A,B", help="Only these methods' rows.")] = "",
    to: Annotated[
        Path | None, Option(help="Also write LaTeX fragments and curves for a paper here.")
    ] = None,
) -> None:
    """Make tables, or one HTML report, from the records."""
    if form != "terminal":  # The text is for a file, whatever the terminal can show.
        cast(TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8")
    places, named = (
        [path.expanduser() for path in folders or [DEFAULT_OUT]],
        comma_separated(methods),
    )
    print(render_results(places[0], form, comma_separated(table), places[1:], named), end="")
    if to:
        for file in write_for_paper(read_experiments(places, named), writable(to)):
            print(f"Wrote {file}", file=sys.stderr)
