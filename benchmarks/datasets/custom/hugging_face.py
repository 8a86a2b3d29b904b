"""A Hugging Face dataset, from the hub or a folder. Its images are unpacked into the cache."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import datasets

from benchmarks.datasets.custom.columns import candidates, column_for, label_text
from benchmarks.datasets.custom.listing import Listing, OwnData, Photo
from benchmarks.datasets.custom.rows import CAPTIONS
from benchmarks.datasets.custom.split_names import plain_split
from benchmarks.files import write_bytes
from methods.errors import InputError

UNLABELLED = -1


def _load(source: str) -> dict[str, Any]:
    try:
        if any(Path(source, name).is_file() for name in ("dataset_dict.json", "state.json")):
            loaded = datasets.load_from_disk(source)
        else:
            name, _, variant = (source, "", "") if Path(source).exists() else source.partition(":")
            # The library would report each load to its makers.
            with patch.object(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False):
                loaded = datasets.load_dataset(name, variant or None)
    except (OSError, ValueError, RuntimeError, datasets.exceptions.DatasetsError) as error:
        cause = str(error).strip().splitlines()[0].rstrip(".")
        raise InputError(f"Could not load the Hugging Face dataset {source}: {cause}.") from error
    splits = loaded if isinstance(loaded, dict) else {"train": loaded}
    return dict(splits) if len(splits) > 1 else {"train": next(iter(splits.values()))}


def read_hugging_face(source: Path | str, settings: OwnData, cache: Path) -> Listing:
    datasets.disable_progress_bars()
    listing = Listing()
    for name, rows in _load(str(source)).items():
        place, split = f"{source}, split {name}", plain_split(name)
        if split is None:
            listing.notes.append(f"Left out: {len(rows):,} rows in the unknown split '{name}'.")
        elif split != "train" and _is_unlabelled(rows, settings, place):
            listing.notes.append(f"Left out: {len(rows):,} rows without labels in '{name}'.")
        else:
            for photo in _photos(rows, settings, place, cache / "unpacked" / split):
                listing.add(split, photo)
    if "train" not in listing.splits:
        raise InputError(f"The Hugging Face dataset {source} has no train split.")
    return listing


def _column(role: str, rows: Any, settings: OwnData, place: str) -> str:
    """Finds the column by its name or, failing that, by its type."""
    kind = datasets.Image if role == "image" else datasets.ClassLabel
    typed = [name for name, feature in rows.features.items() if isinstance(feature, kind)]
    named = role == "label" and candidates(role, rows.column_names, settings)
    if len(typed) == 1 and not named and not getattr(settings, f"{role}_column"):
        return str(typed[0])
    return column_for(role, typed if role == "image" else rows.column_names, settings, place)


def _is_unlabelled(rows: Any, settings: OwnData, place: str) -> bool:
    try:
        return set(rows.unique(_column("label", rows, settings, place))) <= {UNLABELLED, None}
    except InputError:
        return True


def _photos(rows: Any, settings: OwnData, place: str, folder: Path) -> Iterator[Photo]:
    image, label = (_column(role, rows, settings, place) for role in ("image", "label"))
    group = settings.group_column and column_for("group", rows.column_names, settings, place)
    # Splits may number their classes differently, so the names count.
    names = dict(enumerate(getattr(rows.features[label], "names", ())))
    for number, row in enumerate(rows.cast_column(image, datasets.Image(decode=False))):
        text = label_text(names.get(row[label]) if names else row[label], f"{place}, row {number}")
        if not (text and row[image]):
            raise InputError(f"{place}, row {number} has no {'image' if text else 'label'}.")
        if (content := row[image]["bytes"]) is None:
            path = Path(row[image]["path"])
        else:
            path = folder / f"row-{number:08}-{hashlib.sha256(content).hexdigest()[:20]}"
            if not path.exists():
                write_bytes(path, content)
        caption = next((row[name] for name in CAPTIONS if isinstance(row.get(name), str)), "")
        groups = (str(row[group]),) if group else ()
        yield Photo(text, path, " ".join(caption.split()), groups)
