"""`doctor`: tries a profile's real models on this machine."""

from pathlib import Path
from typing import Annotated

from typer import Option

from benchmarks.api.folders import writable
from benchmarks.cli import options
from benchmarks.cli.options import console, exit_unless
from benchmarks.engine.machine import has_gpu
from benchmarks.reporting.formats import terminal
from benchmarks.suites.config import find_profile
from methods.errors import comma_separated


def doctor(
    profile: Annotated[str | None, Option(help="[default: gpu, or without one cpu]")] = None,
    out: Annotated[Path, Option(help="Where its report and its sheet go.")] = options.DEFAULT_OUT,
    only: Annotated[str, Option(metavar="A,B", help="Only these checks, such as sca.")] = "",
    skip: Annotated[str, Option(metavar="A,B", help="Not these checks, such as vlm.")] = "",
    assignments: options.Assignments = None,
    file: options.ConfigFile = None,
    cache: options.Cache = None,
) -> None:
    """Will this profile work here, and what will the paper's tables cost?"""
    profile = find_profile(profile or ("gpu" if has_gpu() else "cpu"))
    out, cache = writable(out), writable(cache or out / "cache").resolve()
    # These import torch.
    from benchmarks.api.doctor.report import rates_of, tables_of, write_report, write_sheet
    from benchmarks.api.doctor.run import Doctor

    examination = Doctor(profile, file, assignments or [], cache, console)
    checks = examination.checks(comma_separated(only), comma_separated(skip))
    console.print(f"Checks: {', '.join(check.name for check in checks)}.", style="bold")
    examination.run(checks)
    if (rates := rates_of(examination)).rates:
        rates.save(cache)
    console.print("\n" + terminal(tables := tables_of(examination, rates)))
    console.print(f"Report: {write_report(examination, tables, out)}")
    if examination.pictures:
        console.print(f"Sheet:  {write_sheet(examination.pictures, out)}")
    exit_unless(not any(finding.problem for finding in examination.findings))
