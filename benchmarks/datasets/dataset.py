"""What a loader returns."""

from dataclasses import dataclass

from methods.data.images import ImageSet
from methods.text.scenes import SCENES


@dataclass(frozen=True)
class Dataset:
    train: ImageSet
    test: ImageSet
    scenes: tuple[str, ...] = SCENES
    """Settings for prompts to put the subject in, such as "in the forest"."""
