"""Which of a table's columns hold the images, the labels, the splits and the groups."""

import unicodedata
from collections.abc import Collection, Sequence

from benchmarks.datasets.custom.listing import OwnData
from benchmarks.datasets.custom.rows import Row, column_name
from benchmarks.datasets.custom.split_names import SPLITS, plain_split
from methods.errors import InputError, few

# The first of each wins over the others.
NAMES = {
    "image": (
        *("path", "filename", "file", "filepath", "filepaths", "image", "img", "photo"),
        *("imagepath", "imgpath", "imagefile", "imagename", "imgfilename", "imgname", "fname"),
    ),
    "label": (
        *("label", "labels", "class", "classname", "category", "species", "target"),
        *("labelname", "categoryname"),
    ),
}
IDS = ("imageid", "imgid", "id", "name")
"""These name the image only where no other column does."""
SPLIT_COLUMNS = ("split", "set", "subset", "dataset", "partition", "usage", "phase", "datasplit")
GROUP_COLUMNS = tuple(
    name + ending
    for name in ("group", "patient", "subject", "lesion", "clip", "video", "sequence", "burst")
    for ending in ("", "id")
)
# Spreadsheets translate these when they save a table.
TRUE = {"true", "1", "1.0", "yes", "y", "wahr", "vrai", "verdadero", "vero", "waar"}
FALSE = {"false", "0", "0.0", "no", "n", "", "none", "falsch", "faux", "falso", "onwaar"}


def candidates(role: str, columns: Collection[str], settings: OwnData) -> list[str]:
    chosen = getattr(settings, f"{role}_column")
    names = (column_name(chosen),) if chosen else NAMES[role]
    found = [column for column in columns if column_name(column) in names]
    if role == "image" and not (found or chosen):
        return [column for name in IDS for column in columns if column_name(column) == name][:1]
    return [column for column in found if column_name(column) == names[0]] or found


def column_for(role: str, columns: Collection[str], settings: OwnData, place: str) -> str:
    if len(found := candidates(role, columns, settings)) != 1:
        raise InputError(
            f"{place} has {'several columns' if found else 'no column'} for the {role} (it has "
            f"{few(columns) or 'none'}). Name it: --set own_data.{role}_column=NAME."
        )
    return found[0]


def label_text(value: object, place: str) -> str:
    """`007` and `NA` are labels like any other. It is empty where the cell is."""
    if not isinstance(value, str | int | None):
        raise InputError(f"{place} has no label, as text or a whole number. Give it one.")
    if "\n" in (text := "" if value is None else str(value).strip()):
        raise InputError(f"{place}: its label runs over several lines. Check the quotes.")
    text = " ".join(text.replace("\u200b", "").replace("\ufeff", "").split())
    if not text.isprintable() and any(unicodedata.category(letter) == "Cc" for letter in text):
        raise InputError(f"{place}: its label, {text!r}, holds a control character. Remove that.")
    return text


def columns_in(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(column for _, cells in rows for column in cells))


def _flags(rows: Sequence[Row], column: str) -> list[bool] | None:
    """None unless the column holds only truth values."""
    words = [str(cells.get(column, "")).strip().lower() for _, cells in rows]
    return [word in TRUE for word in words] if set(words) <= TRUE | FALSE else None


def read_labels(rows: Sequence[Row], settings: OwnData, place: str) -> list[str]:
    """Each row's label: by name where the table has both numbers and names."""

    def texts(column: str) -> list[str]:
        return [label_text(cells.get(column), at) for at, cells in rows]

    columns = columns_in(rows)
    found = candidates("label", columns, settings)
    if settings.label_column:
        return texts(column_for("label", columns, settings, place))
    if not found and (labels := _one_hot(rows, columns)):
        return labels
    numbers = next((t for t in map(texts, found) if all(map(str.isdecimal, filter(None, t)))), None)
    for column in (c for c in columns if numbers and c in (*NAMES["label"], "name")):
        pairs = set(zip(numbers or (), names := texts(column), strict=True))
        is_one_to_one = len(pairs) == len(set(numbers or ())) == len(set(names))
        if is_one_to_one and not all(map(str.isdecimal, filter(None, names))):
            return names
    return texts(column_for("label", columns, settings, place))


def _one_hot(rows: Sequence[Row], columns: Sequence[str]) -> list[str] | None:
    flags = {
        getattr(column, "written", column): values
        for column in columns
        if not _flagged_split(column, bare=False) and (values := _flags(rows, column)) is not None
    }
    if len(flags) < 2 or len(columns) == len(flags):
        return None
    labels = []
    for (place, _), marks in zip(rows, zip(*flags.values(), strict=True), strict=True):
        marked = [name for name, mark in zip(flags, marks, strict=True) if mark]
        if len(marked) > 1:
            raise InputError(
                f"{place} marks several classes ({few(marked)}), and a photo can have only one. "
                "Keep one, or name a column: --set own_data.label_column=NAME."
            )
        labels.append(label_text(marked[0], place) if marked else "")
    return labels


def _flagged_split(column: str, bare: bool = True) -> str | None:
    """The split that a column such as `is_valid` marks."""
    name = column.removesuffix("image").removesuffix("set")
    return SPLITS.get(name.removeprefix("is")) if bare or name.startswith("is") else None


def read_splits(rows: Sequence[Row], settings: OwnData, place: str) -> list[str] | None:
    """Each row's split, or None if the table gives none."""
    columns = _chosen("split", columns_in(rows), settings, place)
    is_named = bool(settings.split_column)
    for column in (c for c in columns if is_named or c in SPLIT_COLUMNS):
        values = [str(cells.get(column) or "") for _, cells in rows]
        splits = {value: plain_split(value) for value in dict.fromkeys(values)}
        # Columns of the other names may mean other things.
        must_be_splits = column == "split" or (is_named and not _flagged_split(column))
        if any(splits.values()) or must_be_splits:
            for (at, _), value in zip(rows, values, strict=True):
                if not splits[value]:
                    raise InputError(
                        f"{at}: the split '{value}' is not train, val or test. Correct it, or "
                        "ignore the column: --set 'own_data.split_column=\"\"'."
                    )
            return [str(splits[value]) for value in values]
    # Without a column of labels, one that is called `train` may be a one-hot class.
    bare = is_named or bool(candidates("label", columns, settings))
    marks = {
        split: flags
        for column in columns
        if (split := _flagged_split(column, bare)) and any(flags := _flags(rows, column) or [])
    }
    if "valid" in columns and "val" in marks and not is_named:
        raise InputError(
            f"{place}: its column 'valid' may mark validation photos, or sound ones. If it marks "
            "validation, --set own_data.split_column=valid; if not, --set "
            "'own_data.split_column=\"\"'."
        )
    if not marks:
        return None
    rest = "test" if "train" in marks else "train"
    return [next((s for s in marks if marks[s][row]), rest) for row in range(len(rows))]


def read_groups(
    rows: Sequence[Row], labels: Sequence[str], settings: OwnData, place: str
) -> dict[str, list[str]]:
    """The values of each column that names a patient, a clip or the like."""
    groups = {}
    for column in _chosen("group", columns_in(rows), settings, place):
        if settings.group_column or column in GROUP_COLUMNS:
            cells = (row.get(column) for _, row in rows)
            values = ["" if cell is None else str(cell).strip() for cell in cells]
            # A column that follows from the label is a broader class, as `group` often is.
            is_broader = len(set(zip(labels, values, strict=True))) == len(set(labels))
            if settings.group_column or not is_broader:
                groups[column] = values
    return groups


def _chosen(role: str, columns: list[str], settings: OwnData, place: str) -> list[str]:
    """The column that the user named, none if the name is empty, and otherwise all."""
    if (name := getattr(settings, f"{role}_column")) is None:
        return columns
    return [column_for(role, columns, settings, place)] if name else []
