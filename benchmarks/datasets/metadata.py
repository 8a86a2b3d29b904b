"""The user's captions, from a `metadata.jsonl` as Hugging Face's imagefolder lays it out."""

import json
import os
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from methods.errors import InputError, plain, read_text

METADATA = "metadata.jsonl"
COLUMNS = ("text", "caption")


def read_captions(tables: Sequence[Path], images: Sequence[Path]) -> tuple[str, ...]:
    """One for each image; empty where no row gives one."""
    captions = dict.fromkeys(map(_spelling, images), "")
    for table in tables:
        for place, row in _rows(table):
            text = next((row[column] for column in COLUMNS if row.get(column) is not None), "")
            if not isinstance(text, str) or not isinstance(name := row.get("filename"), str):
                raise InputError(f'{place}: write {{"file_name": "class/a.jpg", "text": "..."}}.')
            image, text = table.parent / name.strip().replace("\\", "/"), " ".join(text.split())
            if (key := _spelling(image)) not in captions:
                if not image.is_file():  # one that exists is of another split
                    raise InputError(f"{place}: there is no {image}. Correct or remove the row.")
            elif captions[key] and text and captions[key] != text:
                raise InputError(f"{place}: {name} has another caption already. Keep one.")
            elif text:
                captions[key] = text
    return tuple(captions[_spelling(image)] for image in images)


def _rows(table: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    for number, line in enumerate(read_text(table).split("\n"), 1):
        place = f"{table}, line {number}"
        if line.strip():
            try:
                row = json.loads(line)
            except ValueError as error:
                raise InputError(f"{place} is not JSON. Write one object to a line.") from error
            yield place, {plain(k): v for k, v in row.items()} if isinstance(row, dict) else {}


def _spelling(path: Path) -> str:
    """macOS stores accents apart from their letters, and editors do not."""
    return unicodedata.normalize("NFC", os.path.normpath(path))
