"""Starts a local Ray that neither listens nor calls beyond this machine."""

import logging
import os
import secrets
import shlex
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager, nullcontext
from pathlib import Path
from unittest.mock import patch

from benchmarks.engine.machine import Machine
from benchmarks.shadowing import ROOT, namesake_in
from methods.errors import InputError

OBJECT_STORE_BYTES = 512 * 2**20  # Stages exchange folders, so only their arguments go there.
QUIET = {"RAY_USAGE_STATS_ENABLED": "0"}
LONGEST_TEMP = 32
"""Bytes. A socket's whole path may have 103 on macOS and 107 on Linux, and Ray adds up to 70."""
SHORT_TEMP = "/tmp"


def prepare_ray() -> None:
    """Ray reads these variables when it is imported, so never import it before this."""
    os.environ.update(
        QUIET,
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # This binds to loopback, on Linux too.
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN=_TOKEN,
    )


@contextmanager
def local_ray(machine: Machine) -> Iterator[None]:
    prepare_ray()
    import ray

    real_home = str(Path.home())
    with tempfile.TemporaryDirectory(prefix="sca-bench-") as home, _short_temp() as temp:
        # Without this file in its home, Ray asks the clouds' metadata addresses who hosts it.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        try:
            with patch.dict(os.environ, HOME=home, **temp), starting_ray():
                ray.init(
                    address="local",
                    include_dashboard=False,
                    num_cpus=machine.slots * machine.threads,
                    # Ray's own count may be lower than torch's, and a stage would wait for ever.
                    num_gpus=machine.slots if machine.device == "cuda" else 0,
                    object_store_memory=OBJECT_STORE_BYTES,
                    log_to_driver=False,
                    logging_level=logging.CRITICAL,
                    runtime_env={
                        "env_vars": {"HOME": real_home},
                        # Ray gives it to a shell as it is, and its path may have spaces.
                        "py_executable": shlex.quote(sys.executable),
                    },
                )
            yield
        finally:
            ray.shutdown()


@contextmanager
def _short_temp() -> Iterator[dict[str, str]]:
    """Variables that lead Ray to its temporary folder by a path short enough for its sockets."""
    folder = os.environ.get("RAY_TMPDIR") or tempfile.gettempdir()
    if len(os.fsencode(folder)) <= LONGEST_TEMP:
        yield {"RAY_TMPDIR": folder}
        return
    try:
        holder = tempfile.TemporaryDirectory(prefix="sca-bench-", dir=SHORT_TEMP)
    except OSError as error:
        raise InputError(
            f"{folder} is too long a path for Ray's sockets, and {SHORT_TEMP} cannot hold a link "
            f"to it ({error.strerror}). Set TMPDIR to a path of at most {LONGEST_TEMP} characters."
        ) from error
    with holder as name:
        # The files still go where the user wants them.
        (link := Path(name, "tmp")).symlink_to(Path(folder).absolute())
        yield {"RAY_TMPDIR": str(link), "TMPDIR": str(link)}


@contextmanager
def starting_ray() -> Iterator[None]:
    """Ray's start replaces our signal handler, and has workers import from the current folder."""
    handler = signal.getsignal(signal.SIGTERM)
    with chdir(ROOT) if namesake_in(".") else nullcontext():
        yield
    signal.signal(signal.SIGTERM, handler)


_TOKEN = secrets.token_hex(32)  # The process has one, since Ray reads it only once.
