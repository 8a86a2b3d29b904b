"""Which columns of a table or a Hugging Face dataset hold the images and the labels."""

import unicodedata
from collections.abc import Collection

from benchmarks.datasets.custom.rows import column_name
from benchmarks.suites.settings import OwnData
from methods.errors import InputError

# The first of each wins over the others.
NAMES = {
    "image": (
        *("path", "filename", "file", "filepath", "filepaths", "image", "img", "photo"),
        *("imagepath", "imgpath", "imagefile", "imagename", "imgfilename"),
    ),
    "label": ("label", "labels", "class", "classname", "category", "species", "target"),
}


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
