"""The captions of photos in class folders, from a `metadata.jsonl`."""

import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from benchmarks.datasets.custom.rows import CAPTIONS, json_rows
from methods.errors import InputError

METADATA = "metadata.jsonl"
POOL_FORMAT = 1
"""The format of the rows that `augment` writes there. Rows without `pool_format` have 1."""


def read_captions(tables: Sequence[Path], images: Sequence[Path]) -> tuple[str, ...]:
    """One for each image; empty where no row gives one."""
    captions = dict.fromkeys(map(_spelling, images), "")
    for table in tables:
        for place, row in json_rows(table):
            text = next((row[column] for column in CAPTIONS if row.get(column) is not None), "")
            if not isinstance(text, str) or not isinstance(name := row.get("filename"), str):
                raise InputError(f'{place}: write {{"file_name": "class/a.jpg", "text": "..."}}.')
            image, text = table.parent / name.strip().replace("\\", "/"), " ".join(text.split())
            if (key := _spelling(image)) not in captions:
                if not image.is_file():  # One that exists is of another split.
                    raise InputError(f"{place}: there is no {image}. Correct or remove the row.")
            elif captions[key] and text and captions[key] != text:
                raise InputError(f"{place}: {name} has another caption already. Keep one.")
            elif text:
                captions[key] = text
    return tuple(captions[_spelling(image)] for image in images)


def _spelling(path: Path) -> str:
    """macOS stores accents apart from their letters, and editors do not."""
    return unicodedata.normalize("NFC", os.path.normpath(path))
