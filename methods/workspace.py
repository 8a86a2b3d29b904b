"""What surrounds a running method: its precision, models, checkpoints and progress display.

The harness sets it for each stage, so that methods need not pass it around. Without one, code
runs silently and keeps no checkpoints.
"""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

Format = Literal["float32", "bfloat16", "float16"]
Precision = Literal["auto", Format]


def _silent(activity: str, done: int, total: int) -> None:
    """Nobody is watching."""


@dataclass(frozen=True, kw_only=True)
class Workspace:
    precision: Precision = "auto"
    checkpoints: Path | None = None
    report: Callable[[str, int, int], None] = _silent
    warn: Callable[[str], None] = warnings.warn
    """Tells of a departure from the settings, which the records must show."""
    models: Mapping[str, Path] = field(default_factory=dict)
    """The folder of each model that the stage's settings name."""
    loaders: int | None = None
    """How many processes prepare images. By default, it depends on the device."""
    kept: dict[str, Any] = field(default_factory=dict)
    """What a stage leaves for the next, if that has the same kind, inputs and worker."""


_current: ContextVar[Workspace] = ContextVar("workspace")


def current() -> Workspace:
    return _current.get(Workspace())


@contextmanager
def working_in(workspace: Workspace) -> Iterator[None]:
    token = _current.set(workspace)
    try:
        yield
    finally:
        _current.reset(token)


def locate(model: str) -> str:
    """The folder that the harness resolved a model's name to, or else the name as it is."""
    return str(current().models.get(model, model))


def in_batches(activity: str, total: int, size: int) -> Iterator[range]:
    """Consecutive index ranges that cover `total`, reporting progress as they are used."""
    for start in range(0, total, size):
        current().report(activity, start, total)
        yield range(start, min(start + size, total))
    current().report(activity, total, total)
