"""The text indexes that several datasets use."""

from collections.abc import Iterator
from pathlib import Path

from methods.errors import read_text


def lines(path: Path) -> Iterator[str]:
    return filter(None, map(str.strip, read_text(path).splitlines()))


def labelled(path: Path) -> Iterator[tuple[str, int]]:
    """Lines of a relative path and a label."""
    for line in lines(path):
        name, label = line.rsplit(maxsplit=1)
        yield name.lstrip("/"), int(label)
