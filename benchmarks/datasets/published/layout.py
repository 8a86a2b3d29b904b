"""Where a dataset's files lie under the data root, and how its text indexes are read."""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from methods.errors import InputError, read_text

LONG_TAIL_LISTS = "https://github.com/zhmiao/OpenLongTailRecognition-OLTR"
SMALL_TAIL = {"imbalance": 0.01, "head_above": 20, "tail_below": 5}
"""The cut and the groups of Diff-Mix's CUB-LT."""
LARGE_TAIL = {"imbalance": 0.01, "head_above": 100, "tail_below": 20}
UNCUT_TAIL = LARGE_TAIL | {"imbalance": 0}


@dataclass(frozen=True)
class Layout:
    folders: tuple[str, ...]
    """The names that its folder goes by."""
    needs: tuple[str, ...]
    """Files and folders in it. Of those joined by " or ", one is enough."""
    source: str
    download: Callable[[Path], object] | None = None
    """Fetches them into the data root, for `data NAME --download`."""
    any_name: bool = False
    """Whether the data root itself may be its folder, whatever that is called."""
    is_class_folders: bool = False
    """Whether a user's folder in this layout may be another dataset, such as a subset of it."""

    def places(self, root: Path) -> Iterator[Path]:
        yield from (root / name for name in self.folders)
        if self.any_name or root.name in self.folders:
            yield root

    def lacking(self, folder: Path) -> list[str]:
        return [need for need in self.needs if not first_of(folder, *need.split(" or ")).exists()]

    def found_under(self, root: Path) -> Path | None:
        """Its folder under `root`, if one has all its files."""
        return next((place for place in self.places(root) if not self.lacking(place)), None)

    def find(self, root: Path, dataset: str) -> Path:
        """Its folder under `root`. Raises InputError, with the remedy, if files are lacking."""
        folder = min(self.places(root), key=lambda place: len(self.lacking(place)))
        if lacking := self.lacking(folder):
            remedy = f"get them from {self.source}"
            if self.download:
                command = ["data", dataset, "--download", "--data-root", str(root)]
                remedy += f". `{shlex.join(command)}` sets them up"
            raise InputError(
                f"{folder} lacks {'; '.join(lacking)}. Point --data-root at the folder that holds "
                f"{self.folders[0]}/, or {remedy}"
            )
        return folder


def first_of(folder: Path, *names: str) -> Path:
    """The first that exists, or else the first."""
    return next((folder / name for name in names if (folder / name).exists()), folder / names[0])


def lines(path: Path) -> Iterator[str]:
    return filter(None, map(str.strip, read_text(path).splitlines()))


def labelled(path: Path) -> Iterator[tuple[str, int]]:
    """Lines of a relative path and a label."""
    for line in lines(path):
        name, label = line.rsplit(maxsplit=1)
        yield name.lstrip("/"), int(label)
