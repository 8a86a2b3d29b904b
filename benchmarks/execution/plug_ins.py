"""Brings users' methods to nodes that do not have them, by way of the shared cache."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from benchmarks.files import write_bytes
from benchmarks.graph.code import code_of
from benchmarks.graph.source import is_own, is_plug_in, sources
from methods.loading import COPIES, place_of

FOLDER = "plug-ins"


def send(targets: Iterable[str], cache: Path) -> dict[str, Path]:
    """The folder that holds the sources of each place that is not ours."""
    folders = {}
    for target in filter(is_plug_in, targets):
        place = place_of(target)
        folders[place] = folder = cache / FOLDER / code_of(target).plug_ins
        theirs = {name: path for name, path in sources(place).items() if not is_own(name)}
        for top in {_top_of(*source) for source in theirs.items()}:
            for file in top.rglob("*.py") if top.is_dir() else [top]:
                write_bytes(folder / file.relative_to(top.parent), file.read_bytes())
    return folders


def _top_of(module: str, path: Path) -> Path:
    """Its outermost package or, if it is in none, its file."""
    depth = module.removesuffix(path.stem).count(".") + (path.name == "__init__.py")
    return (path, *path.parents)[depth]


def receive(folders: Mapping[str, Path]) -> None:
    """A node's own files come first, since data may lie beside them."""
    for place, folder in folders.items():
        if not place.endswith(".py"):
            sys.path.append(str(folder))
        elif not Path(place).is_file():
            COPIES[place] = folder / Path(place).name
