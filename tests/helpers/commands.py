"""Starts the command line as a user does."""

import subprocess
import sys

SLOW = {"torch", "ray", "mlflow", "diffusers", "transformers"}


def command(folder, *arguments):
    """The exit code, the output, the errors and the slow libraries that were imported."""
    line = [sys.executable, "-X", "importtime", "-m", "benchmarks", *arguments]
    result = subprocess.run(line, cwd=folder, capture_output=True, text=True, timeout=120)
    lines = result.stderr.splitlines()
    imported = {line.split("|")[-1].strip() for line in lines if line.startswith("import time")}
    errors = [line for line in lines if not line.startswith("import time")]
    return result.returncode, result.stdout, errors, imported & SLOW
