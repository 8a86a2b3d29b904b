"""What every reader of the user's data gives: photos with their labels as text, split by split."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import Field, NonNegativeInt, PositiveInt

from benchmarks.files import printable
from methods.errors import few
from methods.settings import Settings

NAMED = 3


class OwnData(Settings):
    """The `own_data` settings."""

    test_share: Annotated[float, Field(gt=0, lt=1)] = 0.2
    """What is held out of each class, where there is no test split."""
    split_seed: NonNegativeInt = 0
    """It is not one of the run's seeds, so that all of those are tested on the same images."""
    rotate_test: bool = False
    """Cut the photos into folds of `test_share` each, and test each seed on the next fold."""
    image_column: str | None = None
    label_column: str | None = None
    split_column: str | None = None
    group_column: str | None = None
    """Photos with the same value stay on one side. For these two, an empty name means no column."""
    image_folder: str | None = None
    """Where a table's images are, relative to the table."""
    class_depth: PositiveInt | Annotated[tuple[PositiveInt, ...], Field(min_length=1)] | None = None
    """The level of folders that names the classes, or several levels. None is the first."""
    group_by_folder: bool = False
    """Keep the photos of each folder inside a class on one side, as for clips or patients."""


class Photo(NamedTuple):
    label: str
    path: Path
    caption: str = ""
    groups: tuple[str, ...] = ()
    """Names such as its patient's or its clip's. Photos that share one stay on one side."""


@dataclass
class Listing:
    splits: dict[str, list[Photo]] = field(default_factory=dict)
    """Data that is not split is all `train`."""
    notes: list[str] = field(default_factory=list)
    """How the data was understood, where that was a choice."""
    left_out: dict[str, list[str]] = field(default_factory=dict)
    """The files that are not used, by the reason."""

    def add(self, split: str, photo: Photo) -> None:
        self.splits.setdefault(split, []).append(photo)

    def leave_out(self, reason: str, files: Iterable[Path | str]) -> None:
        """`reason` continues "3 files ..."."""
        for file in files:
            self.left_out.setdefault(reason, []).append(printable("/".join(Path(file).parts[-2:])))

    def all_notes(self) -> list[str]:
        counted = (
            f"Left out: {len(names):,} {'file' if len(names) == 1 else 'files'} {reason} "
            f"({few(names, NAMED)})."
            for reason, names in self.left_out.items()
        )
        return [*dict.fromkeys(self.notes), *counted]
