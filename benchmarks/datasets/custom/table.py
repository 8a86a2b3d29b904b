"""The user's own photos, listed with their labels in a CSV or JSON Lines file."""

import unicodedata
from collections.abc import Collection
from functools import cache
from pathlib import Path

from benchmarks.datasets.custom.listing import SPLITS, Listing, OwnData, Photo
from benchmarks.datasets.custom.rows import (
    CAPTIONS,
    NAMES,
    candidates,
    column_for,
    csv_rows,
    json_rows,
    label_text,
)
from methods.errors import InputError, refuse_too_large

JSON_LINES = (".jsonl", ".ndjson")
SUFFIXES = (".csv", ".tsv", *JSON_LINES)
SPLIT_COLUMNS = ("split", "set", "subset", "dataset", "partition")


def read_table(table: Path, settings: OwnData) -> Listing:
    def is_header(names: Collection[str]) -> bool:
        return all(candidates(role, names, settings) for role in NAMES)

    refuse_too_large(table)
    rows = json_rows(table) if table.suffix.lower() in JSON_LINES else csv_rows(table, is_header)
    columns = cache(lambda names: [column_for(role, names, settings, place) for role in NAMES])
    listing, labels, splits = Listing(), dict[Path, str](), set[bool]()
    for place, row in rows:
        file, label = (row[column] for column in columns(tuple(row)))
        if not isinstance(file, str) or not file.strip():
            raise InputError(f"{place} names no image. Give its path, or remove the row.")
        path, label = _located(table.parent, file), label_text(label, place)
        if labels.setdefault(path, label) != label:
            raise InputError(f"{place}: {file} is '{labels[path]}' on an earlier line. Keep one.")
        splits.add((split := _split(row, place)) is None)
        if len(splits) > 1:
            raise InputError(f"{place}: some rows have a split and some have none. Give all one.")
        caption = next((row[name] for name in CAPTIONS if isinstance(row.get(name), str)), "")
        listing.add(split or "train", Photo(label, path, " ".join(caption.split())))
    if not listing.splits:
        raise InputError(
            f"{table} has no rows under a header such as `path,label`. Add one, or name your "
            "columns: --set own_data.image_column=NAME --set own_data.label_column=NAME."
        )
    if "train" not in listing.splits:
        raise InputError(f"{table} has no row whose split is train.")
    return listing


def _split(row: dict[str, object], place: str) -> str | None:
    for column in SPLIT_COLUMNS:
        if (name := str(row.get(column)).strip().lower()) in SPLITS:
            return SPLITS[name]
    if "split" in row:  # The other columns' names may mean other things.
        raise InputError(f"{place}: the split '{row['split']}' is not train, val or test.")
    return None


def _located(folder: Path, name: str) -> Path:
    """macOS stores accents apart from their letters, and editors do not."""
    name = name.strip().replace("\\", "/")
    spellings = dict.fromkeys([name, *(unicodedata.normalize(f, name) for f in ("NFC", "NFD"))])
    paths = [folder / spelling for spelling in spellings]
    return next((path for path in paths[1:] if not paths[0].exists() and path.exists()), paths[0])
