"""A process that runs one piece of work after another, and keeps its libraries loaded."""

import gc
import os
import pickle
import sys
import tempfile
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from threadpoolctl import threadpool_limits

from benchmarks.execution.failures import Failure
from benchmarks.execution.plug_ins import receive

LOG_BYTES = 20_000


class Worker:
    def __init__(
        self, threads: int, has_gpu: bool, plug_ins: Mapping[str, Path], folder: Path
    ) -> None:
        """`folder` is the command's current one, in which a plug-in's relative paths start."""
        if folder.is_dir():
            os.chdir(folder)
            sys.path.append(str(folder))
        if not has_gpu:
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        # For the libraries that are yet to load, and then for those that have.
        for name in ("OMP", "MKL", "OPENBLAS", "RAYON"):
            os.environ[f"{name}_NUM_THREADS"] = str(threads)
        threadpool_limits(threads)
        receive(plug_ins)
        self.last: object = None
        self.kept: dict[str, Any] = {}

    def answer(self) -> None:
        """Shows that it has been placed, and is alive."""

    def run(self, jobs: bytes) -> Failure | None:
        with tempfile.TemporaryFile() as log, _writing_to(log):
            try:
                from benchmarks.graph.code import code_of
                from benchmarks.graph.job import run_job

                unpacked = pickle.loads(jobs)
                for job in unpacked:
                    # Unpacking has loaded any plug-in. Read its files before they can change.
                    code_of(*job.code.targets)
                for job in unpacked:
                    if self.last != (family := (job.function, job.inputs)):
                        self.last, self.kept = family, {}
                        if job.needs.gpus:
                            gc.collect()  # the last stage's models are full of cycles
                    run_job(job, kept=self.kept)
            except Exception:
                sys.stdout.flush()
                log.seek(max(0, log.seek(0, os.SEEK_END) - LOG_BYTES))
                return Failure.of(log.read().decode(errors="replace") + traceback.format_exc())
        return None


@contextmanager
def _writing_to(log: IO[bytes]) -> Iterator[None]:
    """By descriptor, to catch compiled libraries and replicas too."""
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
