"""`check`: the regression gate."""

from pathlib import Path
from typing import Annotated

from typer import Option

from benchmarks.cli.options import DEFAULT_OUT, Results, exit_unless
from benchmarks.files import write_text
from benchmarks.reporting.formats import terminal
from benchmarks.reporting.gate import Gate
from benchmarks.reporting.thresholds import read_thresholds, thresholds_text
from methods.errors import InputError


def check(
    thresholds: Annotated[Path, Option(help="A TOML file of floors, ceilings and margins.")],
    out: Results = DEFAULT_OUT,
    write: Annotated[
        bool, Option("--write", help="Write that file from the results instead.")
    ] = False,
) -> None:
    """The regression gate: exit 1 if a result is out of bounds or missing."""
    out, thresholds = out.expanduser(), thresholds.expanduser()
    if write and thresholds.exists():
        raise InputError(f"{thresholds} exists. Remove it, or name a new file.")
    if write:
        write_text(thresholds, thresholds_text(Gate(out).new_checks()))
        print(f"Wrote {thresholds}")
        return
    checks = read_thresholds(thresholds)
    table, holds = Gate(out).judge(checks)
    print(terminal([table]), end="")
    exit_unless(holds)
