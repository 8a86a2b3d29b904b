"""Running out of GPU memory costs speed, and not the run."""

from collections.abc import Callable
from typing import TypeVar

import torch

from methods.workspace import current

T = TypeVar("T")


class Shrinking:
    """How many images go through a model at once. It only ever falls, to divisors of itself."""

    def __init__(self, what: str, size: int, least: int = 1) -> None:
        self.what, self.size, self.least = what, size, least

    def attempt(self, work: Callable[[int], T]) -> T:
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
