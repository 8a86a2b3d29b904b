"""Checks what the user typed. Nothing slow is imported until all of it has passed."""

from collections.abc import Iterable

from benchmarks.files import printable
from benchmarks.graph.choices import Choices
from methods.errors import InputError


def split(text: str | None) -> list[str]:
    return [part.strip() for part in (text or "").split(",") if part.strip()]


def refuse_other_encodings(texts: Iterable[str]) -> None:
    """Ray and MLflow fail on a command line or a current folder that is not UTF-8."""
    for text in texts:
        if printable(text) != text:
            raise InputError(f"'{printable(text)}' is not UTF-8. Rename it, or type it anew.")


def parse_choices(reuse: str, redo: str) -> Choices:
    return Choices(split(reuse), split(redo))


def parse_seeds(text: str) -> list[int]:
    parts = split(text)
    if not parts or not all(part.isdecimal() for part in parts):
        raise InputError(f"--seeds takes whole numbers, such as 0,1,2, not '{text}'.")
    return list(dict.fromkeys(map(int, parts)))
