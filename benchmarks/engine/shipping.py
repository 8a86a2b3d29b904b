"""What reaches workers through the shared cache: sets of images, and users' plug-ins."""

import pickle
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from benchmarks.engine.code import code_of
from benchmarks.engine.job import Job, refresh_listing
from benchmarks.engine.source import is_ours, is_plug_in, sources
from benchmarks.files import write_bytes
from methods.data.images import ImageSet
from methods.loading import COPIES, place_of

PLUG_INS = "plug-ins"


class JobPacker:
    """Pickles jobs. Each set of images is written to `folder` once, and jobs carry its path."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._stored: dict[int, _StoredImages] = {}

    def pack(self, job: Job) -> bytes:
        spec: Any = job.spec
        sets = {name: value for name, value in vars(spec).items() if isinstance(value, ImageSet)}
        spec = replace(spec, **{name: self._store(images) for name, images in sets.items()})
        return pickle.dumps(replace(job, spec=spec))

    def _store(self, images: ImageSet) -> _StoredImages:
        if id(images) not in self._stored:
            write_bytes(path := self.folder / str(len(self._stored)), pickle.dumps(images))
            self._stored[id(images)] = _StoredImages(path, images)
        return self._stored[id(images)]


@dataclass(frozen=True)
class _StoredImages:
    """Is pickled as a path, and unpickled as the images in that file."""

    path: Path
    images: ImageSet
    """Kept, so that no other set gets its id."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _read_images, (self.path,)


@lru_cache(2)
def _read_images(path: Path) -> ImageSet:
    refresh_listing(path.parent)
    refresh_listing(path)
    return pickle.loads(path.read_bytes())


def send_plug_ins(targets: Iterable[str], cache: Path) -> dict[str, Path]:
    """Copies the sources of users' methods into the cache. Returns each one's folder there."""
    folders = {}
    for target in filter(is_plug_in, targets):
        place = place_of(target)
        folders[place] = folder = cache / PLUG_INS / code_of(target).plug_ins
        theirs = {name: path for name, path in sources(place).items() if not is_ours(name)}
        for top in {_top_of(*source) for source in theirs.items()}:
            for file in top.rglob("*.py") if top.is_dir() else [top]:
                write_bytes(folder / file.relative_to(top.parent), file.read_bytes())
    return folders


def _top_of(module: str, path: Path) -> Path:
    """Its outermost package or, if it is in none, its file."""
    depth = module.removesuffix(path.stem).count(".") + (path.name == "__init__.py")
    return (path, *path.parents)[depth]


def receive_plug_ins(folders: Mapping[str, Path]) -> None:
    """A copy is used only if the node lacks the original, since data may lie beside that."""
    for place, folder in folders.items():
        if not place.endswith(".py"):
            sys.path.append(str(folder))
        elif not Path(place).is_file():
            COPIES[place] = folder / Path(place).name
