"""Brings users' methods to nodes that do not have them, by way of the shared cache."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from benchmarks.files import write_bytes
from benchmarks.graph.code import OWN_PACKAGES, fingerprint, sources
from methods.loading import COPIES, place_of

FOLDER = "plug-ins"


def send(targets: Iterable[str], cache: Path) -> dict[str, Path]:
    """The folder that holds the sources of each place that is not ours."""
    folders = {}
    for place in set(map(place_of, targets)):
        if place.partition(".")[0] in OWN_PACKAGES:
            continue
        folders[place] = folder = cache / FOLDER / fingerprint(place)
        for top in {_top_of(*source) for source in sources(place).items()}:
            if top.name not in OWN_PACKAGES:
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
