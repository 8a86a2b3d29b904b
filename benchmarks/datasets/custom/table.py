"""The user's own photos, listed with their labels in a table, or in a table for each split."""

from collections.abc import Collection, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from benchmarks.datasets.custom.columns import (
    candidates,
    column_for,
    columns_in,
    read_groups,
    read_labels,
    read_splits,
)
from benchmarks.datasets.custom.listing import Listing, OwnData, Photo
from benchmarks.datasets.custom.locating import Locator
from benchmarks.datasets.custom.rows import CAPTIONS, TABLE_SUFFIXES, TEXTS, encoding_of, read_rows
from benchmarks.datasets.custom.split_names import split_name, splits_among
from benchmarks.datasets.custom.tree import is_image
from methods.errors import InputError, few

NO_LABELS = ("submission", "readme", "license", "licence", "config")
"""Files with these words in their names are never taken for a folder's table."""


class LabelRow(NamedTuple):
    place: str
    image: str
    label: str
    """Empty where the row has none."""
    split: str | None
    caption: str
    groups: tuple[str, ...]


class Table(NamedTuple):
    path: Path
    rows: list[LabelRow]
    group_columns: list[str]


def open_table(path: Path, settings: OwnData) -> Table:
    """Raises InputError unless it has a column of images and one of labels."""

    def is_header(names: Collection[str]) -> bool:
        # The labels may be one-hot columns of any names. A title above the header has one cell.
        return bool(candidates("image", names, settings)) and len(set(filter(None, names))) > 1

    if not (rows := read_rows(path, is_header)):
        raise InputError(
            f"{path} has no rows under a header such as `path,label`. Add one, or name your "
            "columns: --set own_data.image_column=NAME --set own_data.label_column=NAME."
        )
    image = column_for("image", columns_in(rows), settings, str(path))
    labels = read_labels(rows, settings, str(path))
    splits = read_splits(rows, settings, str(path))
    groups = read_groups(rows, labels, settings, str(path))
    read = []
    for number, (place, cells) in enumerate(rows):
        if not isinstance(name := cells.get(image), str | int) or not str(name).strip():
            raise InputError(f"{place} names no image. Give its path, or remove the row.")
        caption = next((cells[c] for c in CAPTIONS if isinstance(cells.get(c), str)), "")
        row = LabelRow(
            place=place,
            image=str(name).strip().replace("\\", "/"),
            label=labels[number],
            split=splits[number] if splits else None,
            caption=" ".join(caption.split()),
            groups=tuple(f"{c} {values[number]}" for c, values in groups.items() if values[number]),
        )
        read.append(row)
    return Table(path, read, list(groups))


def read_table(path: Path, settings: OwnData) -> Listing:
    """The table that the user named and, if it is called `train`, its other splits' tables."""
    listing, tables = Listing(), [open_table(path, settings)]
    siblings = _other_splits(path) if not tables[0].rows[0].split else []
    for sibling in siblings:
        if table := _if_labelled(sibling, settings, must_read=True):
            tables.append(table)
            listing.notes.append(f"{sibling.name} beside it is the {_split_of(sibling)} split.")
        else:
            listing.leave_out("as a table without labels", [sibling])
    used = read_tables(tables, settings, listing, None)
    used |= {photo.path for photos in listing.splits.values() for photo in photos}
    folders = sorted(folder for folder in {file.parent for file in used} if folder.is_dir())
    beside = (file for folder in folders for file in sorted(folder.iterdir()))
    listing.leave_out("in no row", (f for f in beside if is_image(f.name) and f not in used))
    if "train" not in listing.splits:
        raise InputError(f"{path} has no row whose split is train.")
    return listing


def _split_of(table: Path) -> str | None:
    named = split_name(table.stem)
    return named.split if named else None


def _other_splits(train: Path) -> list[Path]:
    if _split_of(train) != "train":
        return []
    files = sorted(file for file in train.parent.iterdir() if file.suffix == train.suffix)
    named = {file: name for file in files if (name := split_name(file.stem))}
    affix = named[train].affix
    return [file for file, name in named.items() if name.split != "train" and name.affix == affix]


def _if_labelled(path: Path, settings: OwnData, must_read: bool) -> Table | None:
    """With `must_read`, a table that names a column of labels may not be passed over as faulty."""
    try:
        table = open_table(path, settings)
    except InputError:
        if must_read and read_rows(path, lambda names: bool(candidates("label", names, settings))):
            raise
        return None
    return table if any(row.label for row in table.rows) else None


def labelled_tables(files: Sequence[Path], settings: OwnData, must_read: bool) -> list[Table]:
    """Of the files in a folder, the one table of labels or one for each split, if there is any.

    With `must_read`, tables that are faulty or several raise InputError.
    """
    paths = [
        file
        for file in dict.fromkeys(files)
        if file.suffix.lower() in TABLE_SUFFIXES
        and not any(word in file.name.lower() for word in NO_LABELS)
    ]
    tables = {path: table for path in paths if (table := _if_labelled(path, settings, must_read))}
    trains = [path for path in tables if _split_of(path) == "train"]
    if len(trains) == 1:
        return [tables[path] for path in (*trains, *_other_splits(*trains)) if path in tables]
    if must_read and len(tables) > 1:
        raise InputError(f"Several tables have labels: {few(map(str, tables))}. Name one of them.")
    if must_read and not tables and (sheets := [p for p in paths if p.suffix.lower() != ".txt"]):
        open_table(sheets[0], settings)  # It raises the reason why it has no labels.
    return list(tables.values()) if len(tables) == 1 else []


def read_tables(
    tables: Sequence[Table], settings: OwnData, listing: Listing, split: str | None
) -> set[Path]:
    """Adds the rows to `listing`, in `split` if given. Returns the other files accounted for."""
    accounted, labels = {table.path for table in tables}, dict[Path, str]()
    for table in tables:
        locate, by_folder = Locator(table.path, settings), _splits_by_folder(table)
        whole = split or (_split_of(table.path) if len(tables) > 1 else None)
        for row, folders_split in zip(table.rows, by_folder, strict=True):
            its_split = row.split or whole or folders_split
            path = locate(row.image, its_split, row.label, row.place)
            if not row.label:
                if its_split == "train":
                    raise InputError(f"{row.place} has no label. Give it one, or remove the row.")
                listing.leave_out(f"without labels in the {its_split} split", [path])
                accounted.add(path)
            elif labels.setdefault(path, row.label) != row.label:
                raise InputError(
                    f"{row.place}: {row.image} is '{labels[path]}' on an earlier line. Keep one."
                )
            else:
                listing.add(its_split, Photo(row.label, path, row.caption, row.groups))
        encoding = encoding_of(table.path) if table.path.suffix.lower() in TEXTS else "utf"
        if not encoding.lower().startswith("utf"):
            listing.notes.append(
                f"{table.path.name} is read as {encoding}. If the classes' names look wrong, save "
                "it as CSV UTF-8."
            )
        if table.group_columns and table is tables[0] and split in (None, "train"):
            listing.notes.append(f"Photos are grouped by {few(table.group_columns)}.")
    return accounted


def _splits_by_folder(table: Table) -> list[str]:
    """Each row's split if the paths lead into `train/` and `test/`, and otherwise `train`."""
    paths = [row.image.split("/") for row in table.rows]
    levels = zip(*(path[:-1] for path in paths), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    tops = [path[shared] if shared < len(path) - 1 else "" for path in paths]
    splits = splits_among(set(tops))
    are_classes = len({*zip(tops, (row.label for row in table.rows), strict=True)}) == len({*tops})
    if are_classes or splits.keys() != set(tops) or "train" not in splits.values():
        return ["train"] * len(paths)
    return [splits[top] for top in tops]
