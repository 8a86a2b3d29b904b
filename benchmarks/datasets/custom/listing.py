"""What every reader of the user's data gives: photos with their labels as text, split by split."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import Field, NonNegativeInt

from methods.settings import Settings

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
"""Our name for each split, by the names that people give it, in lower case."""


class OwnData(Settings):
    """The `own_data` settings."""

    test_share: Annotated[float, Field(gt=0, lt=1)] = 0.2
    """What is held out of each class, where there is no test split."""
    split_seed: NonNegativeInt = 0
    """It is not one of the run's seeds, so that all of those are tested on the same images."""
    image_column: str | None = None
    label_column: str | None = None


class Photo(NamedTuple):
    label: str
    path: Path
    caption: str = ""


@dataclass
class Listing:
    splits: dict[str, list[Photo]] = field(default_factory=dict)
    """Data that is not split is all `train`."""
    notes: list[str] = field(default_factory=list)
    """What was left out, and why."""

    def add(self, split: str, photo: Photo) -> None:
        self.splits.setdefault(split, []).append(photo)
