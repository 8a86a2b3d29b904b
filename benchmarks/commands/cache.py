"""`cache`: what a cache holds, and pruning it. Only stages' own folders are ever removed."""

import shutil
import time
from collections.abc import Sequence
from pathlib import Path

from rich.filesize import decimal

from benchmarks.graph.store import USERS, alone_in, discard, entries
from benchmarks.report.experiments import grouped
from benchmarks.report.formats import terminal
from benchmarks.report.table import Cell, Table
from methods.errors import InputError, choose

DAY = 86_400
UNFINISHED = "unfinished"


def find_cache(folder: Path) -> Path:
    """The cache itself, or the output folder that holds one."""
    for cache in (folder.expanduser() / "cache", folder.expanduser()):
        if (cache / USERS).is_dir() or entries(cache):
            return cache
    raise InputError(f"{folder} holds no cache. Name the folder of --out or --cache.")


def show(cache: Path) -> str:
    rows, total = [], 0
    for kind, own in sorted(grouped(entries(cache), _kind).items()):
        total += (size := sum(map(_size, own)))
        age = f"{min(map(_days, own)):.0f}"
        rows.append(((str(kind),), [Cell(f"{len(own):,}"), Cell(decimal(size)), Cell(age)]))
    free = decimal(shutil.disk_usage(cache).free)
    notes = [f"{decimal(total)} in all, and {free} free on its disk."]
    return terminal([Table(str(cache), ("Stage",), ("Count", "Size", "Days unused"), rows, notes)])


def prune(cache: Path, days: float, kinds: Sequence[str]) -> str:
    with alone_in(cache):
        found = entries(cache)
        known = sorted({UNFINISHED, *map(_kind, found)})
        chosen = {choose("stage", kind, known) for kind in kinds} or set(known)
        old = [path for path in found if _kind(path) in chosen and _days(path) >= days]
        size = sum(map(_size, old))
        for path in old:
            (shutil.rmtree if path.suffix else discard)(path)
    return f"Removed {len(old):,} of {len(found):,} entries, {decimal(size)}.\n"


def _kind(entry: Path) -> str:
    return UNFINISHED if entry.suffix else entry.parent.name


def _days(entry: Path) -> float:
    return max(0, time.time() - entry.stat().st_mtime) / DAY


def _size(entry: Path) -> int:
    try:
        return sum(path.stat().st_size for path in entry.rglob("*") if path.is_file())
    except FileNotFoundError:
        return 0  # a run has just finished with it
