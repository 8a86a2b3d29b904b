"""The wording that captions and prompts share."""

import re
from collections.abc import Sequence

import numpy as np

from methods.data.images import Category

PLACE = "{class}"
"""Where a template takes the class's name."""


def photo_of(subject: str, scene: str = "") -> str:
    return f"a photo of a {subject} {scene}".rstrip()


def class_word(label: int) -> str:
    """What textual inversion learns for a class."""
    return f"<class-{label}>"


def with_class_names(text: str, classes: Sequence[Category]) -> str:
    """Each `class_word` becomes the name that it stands for."""
    return re.sub(r"<class-(\d+)>", lambda word: classes[int(word[1])].name, text)


def whole(name: str) -> str:
    """A pattern for the name as whole words."""
    return rf"(?<!\w){re.escape(name)}(?!\w)"


def mentions(text: str, name: str) -> bool:
    return bool(re.search(whole(name), text, re.IGNORECASE))


def swap(text: str, old: str, new: str) -> str:
    """Whole words only, in any letter case, and with "a" or "an" to match."""
    article = "an " if re.match("[aeiou]", new, re.IGNORECASE) else "a "
    pattern = rf"((?<!\w)an?\s+)?{whole(old)}"
    return re.sub(pattern, lambda m: article + new if m[1] else new, text, flags=re.IGNORECASE)


def maybe_meta_class(text: str, category: Category, rate: float, rng: np.random.Generator) -> str:
    """With probability `rate`, say "dog" for "bulldog", so that the image must carry the class."""
    return swap(text, category.name, category.meta) if rng.random() < rate else text
