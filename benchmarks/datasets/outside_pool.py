"""Reads images that another tool made: class folders, our manifest, or Diff-Mix's meta.csv."""

import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from benchmarks.datasets.custom.captions import METADATA, POOL_FORMAT
from benchmarks.datasets.custom.folder import class_folders
from benchmarks.datasets.custom.rows import csv_rows, json_rows
from benchmarks.datasets.dataset import Dataset, photo_set
from benchmarks.datasets.lookalikes import shared_images
from benchmarks.datasets.names import ClassFinder
from benchmarks.engine.photos import Photos
from benchmarks.files import printable
from methods.data.images import ImageFile, ImageSet
from methods.errors import InputError

DIFF_MIX = "meta.csv"
DIFF_MIX_COLUMNS = ("path", "firstdirectory", "seconddirectory", "strength")
UNKNOWN = -1
SEED = "{seed}"
LEAK_REMEDY = (
    "Its generator has seen what no other method may. `data DATASET --suite SUITE --seed N "
    "--save-split FILE` lists a seed's training images; pool:FOLDER/{seed} takes a pool for each."
)


class _Row(NamedTuple):
    place: str
    file: Path
    label: str
    other: str | None = None
    weight: float = 1.0
    source: str | None = None
    prompt: str = ""


@dataclass(frozen=True)
class OutsidePool:
    images: ImageSet
    """Labelled with their target classes. Their captions are their prompts."""
    sources: Sequence[int]
    """Each one's training image, or `UNKNOWN`."""
    others: Sequence[int]
    """The class that has the rest of each one's label."""
    weights: Sequence[float]


def folder_for(template: Path, seed: int) -> Path:
    return Path(str(template).replace(SEED, str(seed)))


def folders_by_seed(template: Path) -> dict[str, Path]:
    """Those that exist now. A folder that serves every seed is under `all`."""
    if SEED not in str(template):
        return {"all": template}
    parts = str(template).split(SEED)
    pattern = re.compile(r"(\d+)".join(map(re.escape, parts)))
    paths = sorted(glob.glob("*".join(map(glob.escape, parts))))  # noqa: PTH207 - it is absolute
    seeds = (int(match[1]) for match in map(pattern.fullmatch, paths) if match)
    return {str(seed): folder_for(template, seed) for seed in seeds}


def read_outside_pool(
    folder: Path, gamma: float, dataset: Dataset, train: ImageSet, test: ImageSet, photos: Photos
) -> OutsidePool:
    """`train` is the seed's split. A pool that shows signs of any other image is refused."""
    find, rows = ClassFinder(train.classes), list(_rows(folder, gamma))
    if not rows:
        raise InputError(f"{folder} lists no images.")
    images = photo_set(((row.file, find(row.label, row.place)) for row in rows), train.classes)
    images = photos.checked(replace(images, captions=tuple(row.prompt for row in rows)))
    for index, twin in shared_images(images, test, photos).items():
        if isinstance(test.pictures[twin], ImageFile):
            raise InputError(
                f"{images.pictures[index]} is the test image {test.pictures[twin]}. {LEAK_REMEDY}"
            )
    others = [find(row.other or row.label, row.place) for row in rows]
    return OutsidePool(images, _sources(rows, dataset, train), others, [row.weight for row in rows])


def manifest_rows(folder: Path) -> Iterator[_Row]:
    """Nothing if it has no `metadata.jsonl` with labels."""
    rows = list(json_rows(folder / METADATA)) if (folder / METADATA).is_file() else []
    if any(row.get("poolformat", POOL_FORMAT) != POOL_FORMAT for _, row in rows):
        raise InputError(f"{folder} was made by a newer release. Upgrade to open it.")
    for place, row in rows if all("label" in row for _, row in rows) else ():
        weight = _share(row.get("weight", 1), place)
        other, source = (row.get(key) for key in ("sourcelabel", "source"))
        if weight < 1 and other is None:
            raise InputError(f"{place} has a weight, and no source_label for the rest of it.")
        yield _Row(
            place=place,
            file=folder / str(row.get("filename")).replace("\\", "/"),
            label=str(row["label"]),
            other=None if other is None else str(other),
            weight=weight,
            source=None if source is None else str(source),
            prompt=str(row.get("prompt") or ""),
        )


def _rows(folder: Path, gamma: float) -> Iterator[_Row]:
    if (folder / DIFF_MIX).is_file():
        rows = csv_rows(folder / DIFF_MIX, set(DIFF_MIX_COLUMNS).issubset)
        for place, row in rows:
            path, source, target, strength = (row[column].strip() for column in DIFF_MIX_COLUMNS)
            yield _Row(
                place, folder / "data" / path, target, source, _share(strength, place) ** gamma
            )
    elif manifest := list(manifest_rows(folder)):
        yield from manifest
    else:
        for name, files in class_folders(folder).items():
            yield from (_Row(str(folder), file, name) for file in files)


def _share(value: Any, place: str) -> float:
    try:
        if 0 <= (share := float(value)) <= 1:
            return share
    except TypeError, ValueError:
        pass
    raise InputError(f"{place}: '{value}' is not a number from 0 to 1, such as 0.7.")


def _last_parts(path: Path, count: int) -> list[str]:
    return [printable(part) for part in path.parts[-count:]]


def _sources(rows: Sequence[_Row], dataset: Dataset, train: ImageSet) -> list[int]:
    """Finds each row's source by the end of its path, since the manifest's root may have moved."""
    in_split = {str(picture): index for index, picture in enumerate(train.pictures)}
    by_name: dict[str, list[Path]] = {}
    for images in (dataset.train, *dataset.splits.values()):
        for picture in images.pictures:
            if isinstance(picture, ImageFile):
                by_name.setdefault(printable(picture.path.name), []).append(picture.path)
    sources = []
    for row in rows:
        parts = [p for p in PurePosixPath(row.source or "").parts if p not in ("..", "/")]
        named = by_name.get(parts[-1], []) if parts else []
        matches = [str(path) for path in named if _last_parts(path, len(parts)) == parts]
        sources.append(next((in_split[path] for path in matches if path in in_split), UNKNOWN))
        if matches and sources[-1] == UNKNOWN:
            raise InputError(
                f"{row.place}: its source, {matches[0]}, is not among the seed's training images. "
                + LEAK_REMEDY
            )
    return sources
