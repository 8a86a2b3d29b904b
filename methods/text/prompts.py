"""The wording that captions and prompts share."""

import re
from collections.abc import Sequence

import numpy as np

from methods.data.images import Category

PLACE = "{class}"
"""Where a template takes the class's name."""
_VOWEL_SOUND = re.compile(
    r"(?i:(?!uni[^nmd]|u[bkrst][aeiou]|eu|ewe|one\b)[aeioué]|hour|hon[eo][sru]|heir)"
    r"|[FHLMNRSX](?:[A-Z]{1,2})?(?![^\W\d])|8|1[18](?!\d)"
)


def photo_of(subject: str, scene: str = "") -> str:
    return f"a photo of a {subject} {scene}".rstrip()


def article_for(name: str) -> str:
    """By the sound that the name starts with: an owl, an hour, an F-16, but a unicorn."""
    return "an" if _VOWEL_SOUND.match(name) else "a"


def with_name(template: str, category: Category) -> str:
    """Puts the class's name in the template's `PLACE`, with "a" or "an" to match."""
    article = category.article or article_for(category.name)
    fitted = re.sub(rf"\b([Aa])n?(?= {re.escape(PLACE)})", rf"\1{article[1:]}", template)
    return fitted.replace(PLACE, category.name)


def photo_of_class(category: Category) -> str:
    return with_name(photo_of(PLACE), category)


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
    article = article_for(new) + " "
    pattern = rf"((?<!\w)an?\s+)?{whole(old)}"
    return re.sub(pattern, lambda m: article + new if m[1] else new, text, flags=re.IGNORECASE)


def maybe_meta_class(text: str, category: Category, rate: float, rng: np.random.Generator) -> str:
    """With probability `rate`, say "dog" for "bulldog", so that the image must carry the class."""
    return swap(text, category.name, category.meta) if rng.random() < rate else text
