"""`ui`: MLflow's UI for an output folder, on loopback only."""

import os
import sys
from typing import Annotated

from typer import Option

from benchmarks.cli.options import DEFAULT_OUT, Results
from benchmarks.reporting.tracking import (
    DATABASE,
    ENVIRONMENT,
    claim_store,
    comparison_page,
    tracking_uri,
)
from methods.errors import InputError


def ui(
    out: Results = DEFAULT_OUT,
    port: Annotated[int, Option(min=1, max=65535)] = 5000,
) -> None:
    """Open MLflow's UI on 127.0.0.1."""
    if not (out / DATABASE).is_file():
        raise InputError(f"{out} has no {DATABASE}. Name the folder that `run` wrote with --out.")
    if os.access(out / DATABASE, os.W_OK):
        claim_store(out)
    print(f"MLflow is starting at http://127.0.0.1:{port} (Ctrl-C stops it)", flush=True)
    if page := comparison_page(out):
        print(f"The latest table's methods, compared: http://127.0.0.1:{port}/{page}", flush=True)
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", tracking_uri(out)]
    command += ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    command += ["--uvicorn-opts", "--log-level warning"]  # Otherwise it prints every request.
    # The job runner serves features that we don't use, and starts several large processes.
    environment = os.environ | ENVIRONMENT | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    os.execve(sys.executable, command, environment)
