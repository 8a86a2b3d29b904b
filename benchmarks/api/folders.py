"""Checks the places that a command is to write to, before any work."""

import tempfile
from collections.abc import Iterable
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

from benchmarks.files import files_in
from benchmarks.suites.run_spec import RunSpec
from methods.errors import InputError


def writable(folder: Path) -> Path:
    """Creates the folder and returns it. Raises InputError if it cannot be written to."""
    folder = folder.expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder} ({error.strerror}). Name another folder."
        ) from error
    return folder


class Folders(NamedTuple):
    data_root: Path
    out: Path
    cache: Path


def result_folders(
    data_root: Path, out: Path, cache: Path | None, runs: Iterable[RunSpec]
) -> Folders:
    """Makes sure that `runs` can write to `out` and the cache, which by default lies in `out`."""
    cache = cache or out / "cache"
    for run in runs:
        refuse_inside(run.dataset.source, out, cache)
    out = writable(out)
    # Those that earlier runs made would otherwise fail only at the end.
    for name in ("records", "failures", "tables", "sheets", "galleries", "predictions"):
        if (out / name).exists():
            writable(out / name)
    return Folders(data_root, out, writable(cache))


def augment_folders(
    photos: Path, out: Path, cache: Path, model: Path | None, preview: bool
) -> tuple[Path, Path, Path | None]:
    """`out`, `cache` and `model`, ready for `augment`."""
    if preview and model:
        raise InputError(
            "A preview's model is barely trained. Leave out --save-model or --preview."
        )
    refuse_nested(photos, out, cache, *filter(None, [model]))
    out, model = unused(out), model and unused(model)
    return out, writable(cache), model


def writable_file(file: Path) -> Path:
    file = writable(file.parent) / file.name
    if file.is_dir():
        raise InputError(f"{file} is a folder. Give a file's name.")
    return file


def unused(folder: Path) -> Path:
    """Returns the folder if it is new or empty. What a user has there is never overwritten."""
    folder = folder.expanduser().resolve()
    if folder.is_dir() and files_in(folder) == ["lost+found"]:
        raise InputError(
            f"{folder} holds its disk's lost+found, which would pass for a class. Name a new "
            f"folder inside it, such as {folder / 'new'}."
        )
    if folder.exists() and (not folder.is_dir() or files_in(folder)):
        raise InputError(f"{folder} exists and is not an empty folder. Name a new one.")
    writable(folder if folder.exists() else folder.parent)
    return folder


def refuse_inside(photos: Path | str | None, *folders: Path) -> None:
    """Refuses a folder inside the photos, where it would pass for a class."""
    for folder in folders if isinstance(photos, Path) else ():
        if folder.expanduser().resolve().is_relative_to(Path(str(photos)).expanduser().resolve()):
            raise InputError(f"{folder} is inside {photos}. Name folders that lie apart.")


def refuse_nested(*folders: Path) -> None:
    for outer, inner in permutations(folders, 2):
        refuse_inside(outer, inner)
