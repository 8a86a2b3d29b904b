"""Reads the rows of a table, in any of the formats that people keep labels in."""

import csv
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from benchmarks.datasets.custom.split_names import plain_split
from benchmarks.datasets.custom.tree import IMAGE_SUFFIXES
from methods.errors import InputError, plain, read_lines, read_text, refuse_too_large

Row = tuple[str, dict[str, Any]]
"""Where a row is, for messages, and its cells by their columns' names."""
IsHeader = Callable[[Collection[str]], bool]

CAPTIONS = ("text", "caption")
JSON_LINES = (".jsonl", ".ndjson")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
TEXTS = (".csv", ".tsv", ".txt")
TABLE_SUFFIXES = (*TEXTS, ".json", *JSON_LINES, *WORKBOOKS)
DELIMITERS = ",;\t|"
HEADER_WITHIN = 20
"""Rows, since spreadsheets often have a title above it."""
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252", "cp1251", "cp932", "gb18030")
"""What Excel writes in Western, Cyrillic, Japanese and Chinese settings. With more to choose
from, a table's few accents are too often taken for another alphabet's."""
SAMPLE_BYTES = 16 * 10**6
_ENDING = "|".join(map(re.escape, sorted(IMAGE_SUFFIXES)))
PATH_FIRST = re.compile(rf'"?(?:.+?(?:{_ENDING}))"?(?P<gap>\s*[{DELIMITERS}]|\s+)(?=\s*\S)', re.I)


def column_name(text: str) -> str:
    return "".join(plain(text).split())


def read_rows(table: Path, is_header: IsHeader) -> list[Row]:
    """Every cell of a sheet or a text file stays text. Without labelled rows, it is empty."""
    refuse_too_large(table)
    suffix = table.suffix.lower()
    if suffix in JSON_LINES:
        return list(json_rows(table))
    if suffix == ".json":
        return list(_json_document(table))
    if suffix in WORKBOOKS:
        return _workbook_rows(table, is_header)
    return list(csv_rows(table, is_header)) or list(_list_rows(table))


def json_rows(table: Path) -> Iterator[Row]:
    for number, line in enumerate(read_lines(table), 1):
        place = f"{table}, line {number}"
        if line.strip():
            try:
                yield place, _cells(json.loads(line))
            except ValueError as error:
                raise InputError(f"{place} is not JSON. Write one object to a line.") from error


def _cells(row: object) -> dict[str, Any]:
    """A list is a path and then a label or, as in CoOp's files, a path, a number and a name."""
    if isinstance(row, list) and len(row) > 1:
        return {"path": row[0], "label": row[-1]}
    return {column_name(k): v for k, v in row.items()} if isinstance(row, dict) else {}


def _json_document(table: Path) -> Iterator[Row]:
    """A list of rows, such a list for each split, or each path's label."""
    try:
        document = json.loads(read_text(table))
    except ValueError as error:
        raise InputError(f"{table} is not JSON ({error}). Name JSON Lines .jsonl.") from error
    for key, value in document.items() if isinstance(document, dict) else [("", document)]:
        if isinstance(value, list) and (not key or plain_split(key)):
            for number, row in enumerate(value, 1):
                split = {"split": key} if key else {}
                yield f"{table}, {key or 'row'} {number}", _cells(row) | split
        elif Path(key).suffix.lower() in IMAGE_SUFFIXES:
            yield f"{table}, {key}", {"path": key, "label": value}


def csv_rows(table: Path, is_header: IsHeader) -> Iterator[Row]:
    """There are no rows if no header is found."""
    encoding = encoding_of(table)
    for delimiter in DELIMITERS:
        if rows := _under_header(_split_lines(table, encoding, delimiter), is_header):
            yield from rows
            return


def encoding_of(table: Path) -> str:
    import chardet

    with table.open("rb") as file:
        start = file.read(SAMPLE_BYTES)
    return (
        chardet.detect(start, max_bytes=SAMPLE_BYTES, include_encodings=ENCODINGS)["encoding"]
        or "utf-8"
    )


def _split_lines(table: Path, encoding: str, delimiter: str) -> Iterator[tuple[str, list[str]]]:
    reader = csv.reader(read_lines(table, encoding), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield f"{table}, line {reader.line_num}", cells
    except csv.Error as error:
        raise InputError(f"{table}, line {reader.line_num}: {error}. Check its quotes.") from error


def _under_header(lines: Iterable[tuple[str, list[str]]], is_header: IsHeader) -> list[Row]:
    lines = iter(lines)
    for _, titles in islice(lines, HEADER_WITHIN):
        if is_header(list(map(column_name, titles))):
            # The titles are kept as they were written too, since they may be the classes' names.
            names = [Title(title) for title in titles]
            rows = ((place, cells) for place, cells in lines if cells != titles)
            return [(place, _by_column(names, cells, place)) for place, cells in rows]
    return []


class Title(str):
    """A column's name, which remembers how it was `written`."""

    written: str

    def __new__(cls, written: str) -> Title:
        title = super().__new__(cls, column_name(written))
        title.written = written.strip()
        return title


def _by_column(header: Sequence[str], row: list[str], place: str) -> dict[str, str]:
    cells: dict[str, str] = dict.fromkeys(header, "")
    first = next(index for index, name in enumerate(header) if name)
    for index, (name, cell) in enumerate(zip([*header, *[""] * len(row)], row, strict=False)):
        # Only leading columns may lack a name: pandas writes its row numbers so.
        if not name and index >= first and cell.strip():
            raise InputError(f"{place} has a cell under no heading. Put quotes around commas.")
        if name and cells[name] and cells[name] != cell:
            raise InputError(f"{place}: two columns are called '{name}'. Keep one.")
        cells[name] = cell
    cells.pop("", None)
    return cells


def _list_rows(table: Path) -> Iterator[Row]:
    """A list without a header, in which each line has a path and then a label."""
    encoding = encoding_of(table)
    first = next(filter(None, map(str.strip, read_lines(table, encoding))), "")[:4096]
    start = PATH_FIRST.match(first)
    if start and (delimiter := start["gap"].strip(" ")[-1:]):
        for place, cells in _split_lines(table, encoding, delimiter):
            _refuse_further_cells(place, cells[2:])
            yield place, dict(zip(("path", "label"), [*cells, ""], strict=False))
    elif start or (table.suffix.lower() == ".txt" and re.match(r"\S*[\d/]\S*\s+\S", first)):
        for number, line in enumerate(map(str.strip, read_lines(table, encoding)), 1):
            # A path may hold spaces if its ending shows where it stops, and a label always may.
            stop = match.start("gap") if (match := PATH_FIRST.match(line)) else None
            cells = [line[:stop], line[stop:]] if stop else [*line.split(maxsplit=1), ""]
            if line:
                yield f"{table}, line {number}", {"path": cells[0], "label": cells[1]}


def _refuse_further_cells(place: str, cells: Sequence[str]) -> None:
    """Four numbers after the label are a box, as in Tiny ImageNet. Others may mean anything."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    if filled and not (len(filled) == 4 and all(map(str.isdecimal, filled))):
        raise InputError(
            f"{place} has more than a path and a label. Add a header such as `path,label,split`."
        )


def _workbook_rows(table: Path, is_header: IsHeader) -> list[Row]:
    from python_calamine import CalamineError, CalamineWorkbook

    def as_text(cell: object) -> str:
        return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)

    sheets = {}
    try:
        workbook = CalamineWorkbook.from_path(table)
        for name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            cells = sheet.to_python(skip_empty_area=False)
            texts = enumerate((list(map(as_text, row)) for row in cells), 1)
            lines = ((f"{table}, {name}, row {n}", row) for n, row in texts if any(row))
            if rows := _under_header(lines, is_header):
                sheets[name] = rows
    except CalamineError as error:
        raise InputError(f"{table} cannot be read as a workbook ({error}).") from error
    if len(sheets) < 2:
        return next(iter(sheets.values()), [])
    if not all(map(plain_split, sheets)):
        raise InputError(
            f"{table} has labels in several sheets ({', '.join(sheets)}). Keep one, or call them "
            "train, val and test."
        )
    return [(place, row | {"split": name}) for name, rows in sheets.items() for place, row in rows]
