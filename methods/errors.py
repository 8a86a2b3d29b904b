"""Errors in what the user gave, as opposed to faults in the run."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from pathlib import Path


class InputError(Exception):
    """Bad input. The message gives the cause and the remedy."""


def read_text(path: Path) -> str:
    """A file that the user wrote."""
    try:
        return path.expanduser().read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}).") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} cannot be read as UTF-8. Save it in that encoding.") from error


def plain(name: str) -> str:
    """Case, hyphens and underscores don't matter in names."""
    return name.strip().lower().replace("-", "").replace("_", "")


def nearest(name: str, valid: Collection[str]) -> str:
    spellings = {plain(option): option for option in valid}
    return spellings[get_close_matches(plain(name), spellings, n=1, cutoff=0)[0]]


def choose(kind: str, name: str, valid: Collection[str]) -> str:
    """The one of `valid` that `name` spells."""
    if name in valid:
        return name
    closest = nearest(name, valid)
    if plain(closest) != plain(name):
        options = f" Choose from: {', '.join(valid)}." if len(valid) <= 30 else ""
        raise InputError(f"Unknown {kind} '{name}'. Did you mean '{closest}'?{options}")
    return closest


def few(names: Iterable[str], most: int = 20) -> str:
    """A list for a message."""
    every = list(names)
    return ", ".join(every[:most]) + (f" and {len(every) - most:,} more" * (len(every) > most))
