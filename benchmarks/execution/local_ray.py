"""Starts a Ray of our own that neither listens nor calls beyond this machine."""

import logging
import os
import secrets
import shlex
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from benchmarks.graph.machine import Machine

OBJECT_STORE_BYTES = 512 * 2**20  # stages exchange folders, so only their arguments go there
QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AIR_NEW_OUTPUT": "0",  # the new output prints a banner at any verbosity
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",
}
KEEP_FREED = {
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
    "MALLOC_TOP_PAD_": str(256 * 2**20),
}
"""Or glibc hands a step's tensors back to the system, and each page is faulted in anew."""


@contextmanager
def local_ray(machine: Machine) -> Iterator[None]:
    """Ray reads these variables when it is imported, so import it only inside this block."""
    os.environ.update(
        QUIET,
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # binds to loopback, on Linux too
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN=_TOKEN,
    )
    import ray

    real_home = str(Path.home())
    with tempfile.TemporaryDirectory(prefix="sca-bench-") as home:
        # Without this file in its home, Ray asks the clouds' metadata addresses who hosts it.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        try:
            with patch.dict(os.environ, HOME=home), keeping_signals():
                ray.init(
                    address="local",
                    include_dashboard=False,
                    num_cpus=machine.slots * machine.threads,
                    object_store_memory=OBJECT_STORE_BYTES,
                    log_to_driver=False,
                    logging_level=logging.CRITICAL,
                    runtime_env={
                        "env_vars": {"HOME": real_home, **KEEP_FREED},
                        # Ray gives it to a shell as it is, and its path may have spaces.
                        "py_executable": shlex.quote(sys.executable),
                    },
                )
            yield
        finally:
            ray.shutdown()


@contextmanager
def keeping_signals() -> Iterator[None]:
    """Ray's start puts its own handler in place of ours."""
    handler = signal.getsignal(signal.SIGTERM)
    yield
    signal.signal(signal.SIGTERM, handler)


_TOKEN = secrets.token_hex(32)  # one for the process, since Ray reads it only once
