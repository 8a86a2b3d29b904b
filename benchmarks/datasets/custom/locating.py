"""Finds the file that a table's row means, though it may lack its folder or its ending."""

import os
import unicodedata
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from benchmarks.datasets.custom.listing import Listing, OwnData
from benchmarks.datasets.custom.split_names import split_name
from benchmarks.datasets.custom.tree import is_image, scan
from methods.errors import InputError, few

TABLE_FOLDERS = {"meta", "metadata", "annotations", "labels", "splits", "lists", "csv"}
"""A table in a folder of such a name lies beside the images' folder, and not above it."""
Parts = tuple[str, ...]


class Locator:
    def __init__(self, table: Path, settings: OwnData) -> None:
        self.folder = self.root = table.parent
        if settings.image_folder:
            self.folder = self.root = table.parent / Path(settings.image_folder).expanduser()
            if not self.root.is_dir():
                raise InputError(f"own_data.image_folder is {self.root}, which is no folder.")
        elif table.parent.name.lower() in TABLE_FOLDERS:
            self.root = table.parent.parent

    def __call__(self, name: str, split: str, label: str, place: str) -> Path:
        """The file or, if there is none, the path as it was written, which is then missing."""
        if (written := Path(os.path.normpath(self.folder / name))).is_file():
            return written
        wanted = _parts(unquote(name) if "://" in name else name) or ("",)
        found = [
            (parts, path)
            for parts, path in self._by_name.get(_key(wanted[-1]), ())
            if _ends_alike(wanted, parts) and (split == "test" or _split_of(parts) != "test")
        ]
        preferences = (
            lambda parts: parts[-1] == wanted[-1] or parts[-1].rpartition(".")[0] == wanted[-1],
            lambda parts: min(len(parts), len(wanted)),
            lambda parts: _split_of(parts) == split,
            lambda parts: label.casefold() in parts,
        )
        for preference in preferences if len(found) > 1 else ():
            best = max(preference(parts) for parts, _ in found)
            found = [(parts, path) for parts, path in found if preference(parts) == best]
        if len(found) > 1:
            raise InputError(
                f"{place}: '{name}' may be {few((str(path) for _, path in found), 3)}. Write its "
                "whole path, or --set own_data.image_folder=FOLDER."
            )
        return found[0][1] if found else written

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[Parts, Path]]]:
        index: dict[str, list[tuple[Parts, Path]]] = {}
        for folder in scan(self.root, Listing()).walk():
            above = _parts(folder.path.relative_to(self.root).as_posix())
            for path in folder.photos:
                parts = (*above, *_parts(path.name))
                index.setdefault(_key(parts[-1]), []).append((parts, path))
        return index


def _parts(path: str) -> Parts:
    """Windows ignores case, and macOS stores accents apart from their letters."""
    parts = unicodedata.normalize("NFC", path).casefold().split("/")
    return tuple(part for part in parts if part not in ("", ".", ".."))


def _key(name: str) -> str:
    """A file's name without its ending, nor the leading zeros that spreadsheets drop."""
    stem = name.rpartition(".")[0] if is_image(name) else name
    return stem.lstrip("0") if stem.isdecimal() else stem


def _ends_alike(wanted: Parts, parts: Parts) -> bool:
    """Whether one path is the end of the other. So `cats/1.jpg` is never `dogs/1.jpg`."""
    if is_image(wanted[-1]) and wanted[-1] != parts[-1]:
        return False
    return all(a == b for a, b in zip(wanted[-2::-1], parts[-2::-1], strict=False))


def _split_of(parts: Parts) -> str | None:
    named = (split_name(part) for part in parts[:-1])
    return next((name.split for name in named if name and not name.affix), None)
