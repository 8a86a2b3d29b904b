"""The commands that have run in a results folder, and whether each came to its end."""

import shlex
import sys
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, TypeAdapter, ValidationError

from benchmarks.engine.failures import without_secrets
from benchmarks.files import write_bytes

HISTORY = "history.json"


class Run(BaseModel, frozen=True):
    command: str
    started: str
    cells: list[str] | None = None
    """The `Record.cell` of each trial that it planned. None if it never had a plan."""
    is_finished: bool = False


_RUNS = TypeAdapter(list[Run])


def read_history(out: Path) -> list[Run]:
    """The last time that each command ran, with the latest last."""
    try:
        return _RUNS.validate_json((out / HISTORY).read_bytes())
    except FileNotFoundError, ValidationError:
        return []


def note_start(out: Path, cells: Iterable[str] | None = None) -> None:
    _note(out, started=now(), cells=cells and sorted(cells), is_finished=False)


def note_end(out: Path) -> None:
    _note(out, is_finished=True)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def _note(out: Path, **changes: object) -> None:
    command = without_secrets(shlex.join(sys.argv[1:])).encode(errors="replace").decode()
    with FileLock(out / f".{HISTORY}.lock"):
        runs = {run.command: run for run in read_history(out)}
        run = runs.pop(command, None) or Run(command=command, started=now())
        runs[command] = run.model_copy(update=changes)
        write_bytes(out / HISTORY, _RUNS.dump_json(list(runs.values()), indent=1))
