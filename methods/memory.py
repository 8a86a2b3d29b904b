"""Staying within memory: a batch that shrinks to fit the GPU, and tensors that live on disk."""

import gc
import math
import os
import tempfile
from collections.abc import Callable

import numpy as np
import torch

from methods.workspace import current

LARGE_BYTES = 64 * 2**20


def large_tensor(*shape: int) -> torch.Tensor:
    """Uninitialised float32. A large one is a file beside the checkpoints."""
    size, folder = 4 * math.prod(shape), current().checkpoints
    if size < LARGE_BYTES or folder is None:
        return torch.empty(shape)
    with tempfile.TemporaryFile(dir=folder) as file:
        if hasattr(os, "posix_fallocate"):  # Otherwise a full disk shows as a bus error.
            os.posix_fallocate(file.fileno(), 0, size)
        return torch.from_numpy(np.memmap(file, np.float32, "w+", shape=shape))


def release_gpu() -> None:
    """Returns the memory of dropped models to the GPU, where other processes can have it."""
    gc.collect()  # Models are full of reference cycles.
    torch.cuda.empty_cache()


class OomBackoff:
    """How many images go through a model at once. It only ever falls, to divisors of itself."""

    def __init__(self, what: str, size: int, least: int = 1) -> None:
        self.what, self.size, self.least = what, size, least

    def attempt[T](self, work: Callable[[int], T]) -> T:
        """`work(size)` must start afresh at each call."""
        while True:
            try:
                return work(self.size)
            except torch.OutOfMemoryError:
                smaller = [n for n in range(self.least, self.size) if self.size % n == 0]
                if not smaller:
                    raise
            # Outside the handler, whose traceback holds the tensors.
            torch.cuda.empty_cache()
            current().warn(
                f"{self.what} ran out of GPU memory, and went on {smaller[-1]} at a time."
            )
            self.size = smaller[-1]
