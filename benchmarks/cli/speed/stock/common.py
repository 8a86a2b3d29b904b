"""What the baselines' steps share."""

from collections.abc import Callable
from contextlib import AbstractContextManager

import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
Warm = Callable[[], object]


def autocast(precision: str) -> AbstractContextManager[object]:
    return torch.autocast(DEVICE, getattr(torch, precision), enabled=precision != "float32")
