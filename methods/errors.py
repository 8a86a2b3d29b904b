"""Errors in what the user gave, as opposed to faults in the run."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import TextIO

MOST_TEXT_BYTES = 500 * 10**6
"""The limit for a table or another text file. A table of iNaturalist 2018 has about 60 MB."""
LONGEST_LINE = 10**6
CLOSE = 0.65
"""The likeness, from 0 to 1, from which one name is suggested for another."""


class InputError(Exception):
    """Bad input. The message gives the cause and the remedy."""


def read_text(path: Path) -> str:
    """A file that the user wrote."""
    refuse_too_large(path)
    with _opened(path) as file:
        return file.read()


def read_lines(path: Path, encoding: str = "utf-8-sig") -> Iterator[str]:
    """As `read_text`, but one line at a time, so that the file may have any size."""
    with _opened(path, encoding) as file:
        while line := file.readline(LONGEST_LINE + 1):
            if len(line) > LONGEST_LINE:
                raise InputError(
                    f"{path} has a line that is over the limit of {LONGEST_LINE:,} characters, so "
                    "it is no table. Write one row to a line."
                )
            yield line


def refuse_too_large(path: Path) -> None:
    if path.expanduser().is_file() and path.expanduser().stat().st_size > MOST_TEXT_BYTES:
        raise InputError(
            f"{path} is over the limit of {MOST_TEXT_BYTES // 10**6} MB for a table or a text "
            "file. Check that it is the right file."
        )


@contextmanager
def _opened(path: Path, encoding: str = "utf-8-sig") -> Iterator[TextIO]:
    try:
        with path.expanduser().open(encoding=encoding) as file:
            yield file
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


def did_you_mean(name: str, valid: Collection[str]) -> str:
    """A sentence to end a message with, or nothing if no name is close."""
    spellings = {plain(option): option for option in valid}
    close = get_close_matches(plain(name), spellings, n=1, cutoff=CLOSE)
    close = close or [spelling for spelling in spellings if plain(name) and plain(name) in spelling]
    return f" Did you mean '{spellings[close[0]]}'?" if close else ""


def choose(kind: str, name: str, valid: Collection[str]) -> str:
    """The one of `valid` that `name` spells."""
    if name in valid:
        return name
    closest = nearest(name, valid)
    if plain(closest) != plain(name):
        options = f" Choose from: {', '.join(valid)}." if len(valid) <= 30 else ""
        raise InputError(f"Unknown {kind} '{name}'.{did_you_mean(name, valid)}{options}")
    return closest


def comma_separated(text: str | None) -> list[str]:
    return [part.strip() for part in (text or "").split(",") if part.strip()]


def few(names: Iterable[str], most: int = 20) -> str:
    """A list for a message."""
    every = list(names)
    more = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(every[:most]) + more
