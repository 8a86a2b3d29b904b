"""Starts the command line as a user does."""

import subprocess
import sys

from typer.testing import CliRunner

from benchmarks.cli.app import build_app

SLOW = {"torch", "ray", "mlflow", "diffusers", "transformers"}


def invoke(*arguments):
    """The exit code and the output of a command in this process. Bad input raises InputError."""
    result = CliRunner().invoke(build_app(arguments[0]), list(arguments), catch_exceptions=False)
    return result.exit_code, result.stdout


def command(folder, *arguments):
    """The exit code, the output, the errors and the slow libraries that were imported."""
    line = [sys.executable, "-X", "importtime", "-m", "benchmarks", *arguments]
    result = subprocess.run(line, cwd=folder, capture_output=True, text=True, timeout=120)
    lines = result.stderr.splitlines()
    imported = {line.split("|")[-1].strip() for line in lines if line.startswith("import time")}
    errors = [line for line in lines if not line.startswith("import time")]
    return result.returncode, result.stdout, errors, imported & SLOW
