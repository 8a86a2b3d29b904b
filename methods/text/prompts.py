"""Captions for training and prompts for generation."""

import re
from collections.abc import Sequence

import numpy as np

from methods.data.images import Category, ImageSet


def photo_of(subject: str, scene: str = "") -> str:
    return f"a photo of a {subject} {scene}".rstrip()


def maybe_meta_class(text: str, category: Category, rate: float, rng: np.random.Generator) -> str:
    """With probability `rate`, say "dog" for "bulldog", so that the image must carry the class."""
    if rng.random() >= rate:
        return text
    name = rf"(?<!\w){re.escape(category.name)}(?!\w)"
    return re.sub(name, lambda _: category.meta, text, flags=re.IGNORECASE)


def training_captions(
    train: ImageSet, indices: Sequence[int], meta_class_rate: float, rng: np.random.Generator
) -> list[str]:
    return [
        maybe_meta_class(train.captions[i], train.classes[train.labels[i]], meta_class_rate, rng)
        for i in indices
    ]
