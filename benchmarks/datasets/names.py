"""Class names: for prompts, and as other tools spell them."""

import re
import unicodedata
from collections.abc import Sequence

from benchmarks.files import file_name
from methods.data.images import Category
from methods.errors import InputError, nearest


def readable(label: str) -> str:
    """`001.Black_footed_Albatross` and `n02085620-Chihuahua` lose their numbers."""
    name = re.sub(r"^(\d+[._]|n\d{8}-)(?=\D)", "", label)
    return " ".join(name.replace("_", " ").split()) or label


def spoken(label: str) -> str:
    """A user's label as words for a prompt, such as "Arla Natural Yoghurt" or "golden Retriever".

    Hyphens stay in a name that has spaces too, and beside digits or initials, as in `F-16`.
    """
    if " " in (name := readable(label)):
        return name
    return re.sub(r"(?<=[^\W\d]{2})-(?=[^\W\d]{2})|(?<=[a-z]{3})(?=[A-Z][a-z]{2})", " ", name)


class ClassFinder:
    """A class's label, from the name that another tool gave it."""

    def __init__(self, classes: Sequence[Category]) -> None:
        self.classes, self.exact = classes, dict[str, int]()
        self.loose: dict[str, set[int]] = {}
        for label, category in enumerate(classes):
            for name in filter(None, (category.title, category.code)):
                self.exact[name] = self.exact[file_name(name, 255)] = label
                self.loose.setdefault(_letters(readable(name)), set()).add(label)

    def __call__(self, name: str, place: str) -> int:
        if name in self.exact:
            return self.exact[name]
        if len(found := self.loose.get(_letters(readable(name)), set())) != 1:
            closest = nearest(name, [category.title for category in self.classes])
            raise InputError(f"{place}: '{name}' is no class of the dataset. Is it '{closest}'?")
        return next(iter(found))


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFC", name).casefold())
