"""The Ray actor that runs one job after another."""

import os
import pickle
import sys
import tempfile
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from threadpoolctl import threadpool_limits

from benchmarks.engine.allocator import keep_freed_memory
from benchmarks.engine.failures import Failure
from benchmarks.engine.job import JobRunner
from benchmarks.engine.shipping import receive_plug_ins

LOG_BYTES = 20_000


class Worker:
    def __init__(
        self, threads: int, has_gpu: bool, plug_ins: Mapping[str, Path], folder: Path
    ) -> None:
        """`folder` is the command's working directory, where a plug-in's relative paths start."""
        if folder.is_dir():
            os.chdir(folder)
            sys.path.append(str(folder))
        if not has_gpu:
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        # The variables reach libraries that are yet to load, and the call those that have.
        for name in ("OMP", "MKL", "OPENBLAS", "RAYON"):
            os.environ[f"{name}_NUM_THREADS"] = str(threads)
        threadpool_limits(threads)
        keep_freed_memory()
        receive_plug_ins(plug_ins)
        self.runner = JobRunner()

    def ping(self) -> None:
        """Returns once the actor has been placed."""

    def run(self, packed: bytes) -> Failure | None:
        with tempfile.TemporaryFile() as log, _writing_to(log):
            try:
                self.runner.run(pickle.loads(packed))
            except Exception:
                sys.stdout.flush()
                log.seek(max(0, log.seek(0, os.SEEK_END) - LOG_BYTES))
                return Failure.of(log.read().decode(errors="replace") + traceback.format_exc())
        return None


@contextmanager
def _writing_to(log: IO[bytes]) -> Iterator[None]:
    """Redirects the descriptors, to catch the output of compiled libraries and replicas too."""
    saved = {number: os.dup(number) for number in (1, 2)}
    for number in saved:
        os.dup2(log.fileno(), number)
    try:
        yield
    finally:
        sys.stdout.flush()
        for number, original in saved.items():
            os.dup2(original, number)
            os.close(original)
