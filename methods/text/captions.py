"""The caption that a training image is shown with at one step."""

import re
from collections.abc import Sequence

import numpy as np

from methods.data.images import Category, ImageSet
from methods.text.prompts import (
    PLACE,
    maybe_meta_class,
    mentions,
    photo_of_class,
    swap,
    whole,
)

_LINKS = (
    "in|on|at|with|by|near|under|over|against|among|behind|beside|inside|during|while|"
    "next to|surrounded by"
)
# After punctuation, or before a word that opens a new phrase.
_BREAK = re.compile(rf"[.,;:!?]+(?:\s+|$)|(?<!surrounded)\s+(?=(?:{_LINKS})\s)", re.IGNORECASE)


def with_class_name(caption: str, category: Category) -> str:
    """A captioner says "a flower in a vase"; the generator must learn which flower."""
    if mentions(caption, category.name):
        return caption
    if mentions(caption, category.meta):
        return swap(caption, category.meta, category.name)
    return ", ".join(filter(None, [photo_of_class(category), caption]))


def phrases(caption: str, name: str) -> list[str]:
    """Short sentences and key terms. The class's name is never cut, whatever words it has."""
    hidden = re.sub(whole(name), PLACE, caption, flags=re.IGNORECASE)
    return [part.strip().replace(PLACE, name) for part in _BREAK.split(hidden) if part.strip()]


def recombine(caption: str, name: str, rate: float, rng: np.random.Generator) -> str:
    """The phrase that names the class, then each other with probability `rate`, in any order."""
    others = phrases(caption, name)
    subject = next(phrase for phrase in others if mentions(phrase, name))
    others.remove(subject)
    chosen = [others[i] for i in rng.permutation(len(others)) if rng.random() < rate]
    return ", ".join([subject, *chosen])


def training_captions(
    train: ImageSet,
    indices: Sequence[int],
    meta_class_rate: float,
    rng: np.random.Generator,
    phrase_rate: float = 1.0,
) -> list[str]:
    """At a `phrase_rate` of 1, captions are left whole."""
    captions = []
    for index in indices:
        category = train.classes[train.labels[index]]
        caption = with_class_name(train.captions[index], category)
        if phrase_rate < 1:
            caption = recombine(caption, category.name, phrase_rate, rng)
        captions.append(maybe_meta_class(caption, category, meta_class_rate, rng))
    return captions
