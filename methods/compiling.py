"""torch.compile, for jobs that are long enough to repay it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from shutil import which

import torch
from torch import nn

from methods import hardware
from methods.settings import Choice

WORTH_FROM = 5e13
"""Parameters times forward passes: about 500 SDXL images at 20 guided steps."""
SHAPES = 128
"""Blocks of one class share their compiled code, with a version for each shape."""


def is_worthwhile(choice: Choice, model: nn.Module, passes: int) -> bool:
    """This goes by the job's size and never by a clock, since compiled code rounds differently."""
    if choice != "auto":
        return choice
    if hardware.device().type != "cuda" or torch.cuda.get_device_capability() < (8, 0):
        return False
    has_tools = find_spec("triton") and which(os.environ.get("CC", "gcc"))
    return bool(has_tools) and passes * sum(w.numel() for w in model.parameters()) >= WORTH_FROM


@contextmanager
def compiled(blocks: Sequence[nn.Module]) -> Iterator[bool]:
    """Block by block, so that a block which repeats is compiled once. Torch keeps the cache."""
    if not blocks:
        yield False
        return
    for block in blocks:
        block.forward = torch.compile(block.forward, dynamic=False)
    try:
        with torch._dynamo.config.patch(recompile_limit=SHAPES):
            yield True
    finally:
        for block in blocks:
            del block.forward
