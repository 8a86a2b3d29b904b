"""Shows what a cache holds, and prunes it. Only what is provably ours is ever removed."""

import shutil
import time
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path

from rich.filesize import decimal

from benchmarks.engine.cache import METADATA_FOLDER, discard, entries, exclusive_lock, results_of
from benchmarks.engine.contents import DATABASE
from benchmarks.engine.job import MARK
from benchmarks.engine.manifest import MANIFEST, Manifest
from benchmarks.reporting.experiments import experiments, grouped
from benchmarks.reporting.formats import terminal
from benchmarks.reporting.records import RECORDS, read_records
from benchmarks.reporting.table import Cell, Table
from methods.errors import InputError, choose

DAY = 86_400
UNFINISHED = "unfinished"


def find_cache(folder: Path) -> Path:
    """The cache itself, or the output folder that holds one."""
    for cache in (folder.expanduser() / "cache", folder.expanduser()):
        # Releases up to 0.3.2 kept no notes, and are known by their list of digests.
        if (cache / METADATA_FOLDER).is_dir() or ((cache / DATABASE).is_file() and _ours(cache)):
            return cache
    raise InputError(f"{folder} holds no cache. Name the folder of --out or --cache.")


def describe_cache(cache: Path) -> str:
    table, total = _table(str(cache), _ours(cache))
    free = decimal(shutil.disk_usage(cache).free)
    return f"{table}\n{decimal(total)} in all, and {free} free on its disk.\n"


def prune(
    cache: Path,
    days: float,
    kinds: Sequence[str],
    *,
    include_current: bool = False,
    dry_run: bool = False,
) -> str:
    """Removes the entries of those `kinds` (all, if none) that no run has used for `days`."""
    with nullcontext() if dry_run else exclusive_lock(cache):
        found = _ours(cache)
        known = sorted({UNFINISHED, *map(_kind, found)})
        chosen = {choose("stage", kind, known) for kind in kinds} or set(known)
        old = [path for path in found if _kind(path) in chosen and _days(path) >= days]
        results = _results(cache)
        present = [out for out in results if any(out.glob(f"{RECORDS}/*.json"))]
        needed = set() if include_current else _under_current_records(found, present)
        going = [path for path in old if path not in needed]
        table, size = _table(str(cache), going)
        for path in () if dry_run else going:
            (shutil.rmtree if path.suffix else discard)(path)
    verb = "Would remove" if dry_run else "Removed"
    lines = [f"{verb} {len(going):,} of {len(found):,} entries, {decimal(size)}."]
    if spared := len(old) - len(going):
        lines.append(
            f"Current records depend on {spared:,} more, which only --include-current removes."
        )
    for out in results_of(cache):
        if not out.is_dir():
            lines.append(f"{out} is gone, so nothing is kept for its records.")
    if going:
        lines.append(f"\n{table.rstrip()}")
    return "\n".join(lines) + "\n"


def _ours(cache: Path) -> dict[Path, Manifest | None]:
    """Each output with its manifest, and each unfinished one that bears a job's mark."""
    found: dict[Path, Manifest | None] = {}
    for entry in entries(cache):
        if entry.suffix in (".work", ".draft"):
            if any(entry.with_suffix(".work").glob(MARK + "[0-9a-f]" * 24)):
                found[entry] = None
            continue
        try:
            manifest = Manifest.read(entry)
        except OSError, ValueError:
            continue
        # A file that the manifest does not list is one that the user put there.
        files = (path for path in entry.rglob("*") if not path.is_dir())
        if {path.relative_to(entry).as_posix() for path in files} <= {MANIFEST, *manifest.files}:
            found[entry] = manifest
    return found


def _results(cache: Path) -> set[Path]:
    """The folders of the runs that have used it, and its default owners in case it has moved."""
    return {*results_of(cache), cache.resolve(), cache.resolve().parent}


def _under_current_records(
    found: dict[Path, Manifest | None], results: Iterable[Path]
) -> set[Path]:
    """The outputs behind every record that a table shows."""
    tables = (table for out in results for table in experiments(read_records(out)))
    records = [record for table in tables for row in table.rows for record in row.records.values()]
    manifests = {path: manifest for path, manifest in found.items() if manifest and not path.suffix}
    by_key = {path.name: path for path in manifests}
    versions = {record.provenance.get("output") for record in records}
    waiting = [path.name for path, manifest in manifests.items() if manifest.version in versions]
    for record in records:
        waiting += [record.provenance.get("pool") or "", *record.provenance.get("outputs", ())]
    needed = set[Path]()
    while waiting:
        if (path := by_key.get(waiting.pop())) and path not in needed:
            needed.add(path)
            waiting += manifests[path].inputs
    return needed


def _table(title: str, paths: Iterable[Path]) -> tuple[str, int]:
    """A row for each kind of stage, and the bytes of all."""
    rows, total = [], 0
    for kind, alike in sorted(grouped(paths, _kind).items()):
        total += (size := sum(map(_size, alike)))
        age = f"{min(map(_days, alike)):.0f}"
        rows.append(((str(kind),), [Cell(f"{len(alike):,}"), Cell(decimal(size)), Cell(age)]))
    return terminal([Table(title, ("Stage",), ("Count", "Size", "Days unused"), rows)]), total


def _kind(entry: Path) -> str:
    return UNFINISHED if entry.suffix else entry.parent.name


def _days(entry: Path) -> float:
    return max(0, time.time() - entry.stat().st_mtime) / DAY


def _size(entry: Path) -> int:
    try:
        return sum(path.stat().st_size for path in entry.rglob("*") if path.is_file())
    except FileNotFoundError:
        return 0  # A run has just finished with it.
