"""Checks the places that a command is to write to, before any work."""

import tempfile
from collections.abc import Iterable
from itertools import permutations
from pathlib import Path

from benchmarks.files import files_in
from methods.errors import InputError


def writable(folder: Path) -> Path:
    folder = folder.expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder} ({error.strerror}). Name another folder."
        ) from error
    return folder


def result_folders(
    out: Path, cache: Path | None, sources: Iterable[Path | str | None]
) -> tuple[Path, Path]:
    """`out` and the cache, ready for a run on the datasets in `sources`."""
    cache = cache or out / "cache"
    for source in sources:
        outside(source, out, cache)
    out = writable(out)
    # Those that earlier runs made would otherwise fail only at the end.
    for name in ("records", "failures", "tables", "sheets", "galleries"):
        if (out / name).exists():
            writable(out / name)
    return out, writable(cache)


def augment_folders(
    photos: Path, out: Path, cache: Path, model: Path | None, preview: bool
) -> tuple[Path, Path, Path | None]:
    """`out`, `cache` and `model`, ready for `augment`."""
    if preview and model:
        raise InputError(
            "A preview's model is barely trained. Leave out --save-model or --preview."
        )
    apart(photos, out, cache, *filter(None, [model]))
    out, model = unused(out), model and unused(model)
    return out, writable(cache), model


def writable_file(file: Path) -> Path:
    file = writable(file.parent) / file.name
    if file.is_dir():
        raise InputError(f"{file} is a folder. Give a file's name.")
    return file


def unused(folder: Path) -> Path:
    """A place for a new folder. What a user has there is never overwritten."""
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


def outside(photos: Path | str | None, *folders: Path) -> None:
    """In a set of images, any other folder would pass for a class."""
    for folder in folders if isinstance(photos, Path) else ():
        if folder.expanduser().resolve().is_relative_to(Path(str(photos)).expanduser().resolve()):
            raise InputError(f"{folder} is inside {photos}. Name folders that lie apart.")


def apart(*folders: Path) -> None:
    for outer, inner in permutations(folders, 2):
        outside(outer, inner)
