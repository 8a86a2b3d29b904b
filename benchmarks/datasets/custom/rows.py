"""The rows of a CSV or JSON Lines file, and which columns hold the images and the labels."""

import csv
import json
import unicodedata
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from benchmarks.datasets.custom.listing import OwnData
from methods.errors import InputError, plain, read_lines

Rows = Iterator[tuple[str, dict[str, Any]]]

CAPTIONS = ("text", "caption")
DELIMITERS = ",;\t|"
HEADER_WITHIN = 20
"""Rows, since spreadsheets often have a title above it."""
# The first of each wins over the others.
NAMES = {
    "image": (
        *("path", "filename", "file", "filepath", "filepaths", "image", "img", "photo"),
        *("imagepath", "imgpath", "imagefile", "imagename", "imgfilename"),
    ),
    "label": ("label", "labels", "class", "classname", "category", "species", "target"),
}


def column_name(text: str) -> str:
    return plain(text).replace(" ", "")


def json_rows(table: Path) -> Rows:
    for number, line in enumerate(read_lines(table), 1):
        place = f"{table}, line {number}"
        if line.strip():
            try:
                row = json.loads(line)
            except ValueError as error:
                raise InputError(f"{place} is not JSON. Write one object to a line.") from error
            yield (
                place,
                {column_name(k): v for k, v in row.items()} if isinstance(row, dict) else {},
            )


def csv_rows(table: Path, is_header: Callable[[Collection[str]], bool]) -> Rows:
    """Every cell stays text. There are no rows if no header is found."""
    for delimiter in DELIMITERS:
        reader = csv.reader(read_lines(table), delimiter=delimiter, skipinitialspace=True)
        try:
            filled = (row for row in reader if any(map(str.strip, row)))
            headers = (list(map(column_name, row)) for row in islice(filled, HEADER_WITHIN))
            if header := next(filter(is_header, headers), None):
                for row in filled:
                    place = f"{table}, line {reader.line_num}"
                    yield place, _by_column(header, row, place)
                return
        except csv.Error as error:
            raise InputError(
                f"{table}, line {reader.line_num}: {error}. Check its quotes."
            ) from error


def _by_column(header: list[str], row: list[str], place: str) -> dict[str, str]:
    cells: dict[str, str] = dict.fromkeys(header, "")
    for index, (name, cell) in enumerate(zip([*header, *[""] * len(row)], row, strict=False)):
        # Only a first column may lack a name: pandas writes its row numbers so.
        if cell.strip() and not name and index:
            raise InputError(f"{place} has a cell under no heading. Put quotes around commas.")
        if cells.get(name) and cells[name] != cell:
            raise InputError(f"{place}: two columns are called '{name}'. Keep one.")
        cells[name] = cell
    return cells


def candidates(role: str, columns: Collection[str], settings: OwnData) -> list[str]:
    chosen = getattr(settings, f"{role}_column")
    names = (column_name(chosen),) if chosen else NAMES[role]
    found = [column for column in columns if column_name(column) in names]
    return [column for column in found if column_name(column) == names[0]] or found


def column_for(role: str, columns: Collection[str], settings: OwnData, place: str) -> str:
    if len(found := candidates(role, columns, settings)) != 1:
        raise InputError(
            f"{place} has {'several columns' if found else 'no column'} for the {role} (it has "
            f"{', '.join(filter(None, columns)) or 'none'}). Name it: --set "
            f"own_data.{role}_column=NAME."
        )
    return found[0]


def label_text(value: object, place: str) -> str:
    """`007` and `NA` are labels like any other."""
    if not isinstance(value, str | int) or not (text := str(value).strip()):
        raise InputError(f"{place} has no label, as text or a whole number. Give it one.")
    if "\n" in text:
        raise InputError(f"{place}: its label runs over several lines. Check the quotes.")
    if any(unicodedata.category(letter) == "Cc" for letter in text):
        raise InputError(f"{place}: its label, {text!r}, holds a control character. Remove that.")
    return text
