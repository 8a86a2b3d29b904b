"""What every reader of the user's data gives: photos with their labels as text, split by split."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
"""Ours, by the names that people give them, in lower case."""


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
