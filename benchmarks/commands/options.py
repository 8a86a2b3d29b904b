"""Checks what the user typed. Nothing slow is imported until all of it has passed."""

import tempfile
from itertools import permutations
from pathlib import Path

from methods.errors import InputError


def split(text: str | None) -> list[str]:
    return [part.strip() for part in (text or "").split(",") if part.strip()]


def parse_seeds(text: str) -> list[int]:
    parts = split(text)
    if not parts or not all(part.isdecimal() for part in parts):
        raise InputError(f"--seeds takes whole numbers, such as 0,1,2, not '{text}'.")
    return list(dict.fromkeys(map(int, parts)))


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


def writable_results(out: Path) -> Path:
    """With the folders that earlier runs made in it, which would otherwise fail only at the end."""
    out = writable(out)
    for name in ("records", "failures", "tables", "sheets", "galleries"):
        if (out / name).exists():
            writable(out / name)
    return out


def unused(folder: Path) -> Path:
    """A place for a new folder. What a user has there is never overwritten."""
    folder = folder.expanduser().resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder. Name a new one.")
    writable(folder.parent)
    return folder


def outside(photos: Path | str | None, *folders: Path) -> None:
    """In a set of images, any other folder would pass for a class."""
    for folder in folders if isinstance(photos, Path) else ():
        if folder.expanduser().resolve().is_relative_to(Path(str(photos)).expanduser().resolve()):
            raise InputError(f"{folder} is inside {photos}. Name folders that lie apart.")


def apart(*folders: Path) -> None:
    for outer, inner in permutations(folders, 2):
        outside(outer, inner)
