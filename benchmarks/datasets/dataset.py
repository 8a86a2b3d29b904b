"""What a loader returns. It has read indexes only: photos are checked once a run picks them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from methods.data.images import Category, ImageFile, ImageSet
from methods.text.scenes import SCENES


@dataclass(frozen=True)
class Exam:
    """Test images."""

    images: ImageSet
    groups: tuple[int, ...] = ()
    """Where backgrounds were moved, each image's group: twice its bird's kind plus its place's,
    with 0 for land and 1 for water."""

    def capped(self, per_class: int | None) -> "Exam":
        if per_class is None:
            return self
        kept = sorted(index for members in self.images.members for index in members[:per_class])
        return Exam(self.images.subset(kept), tuple(self.groups[i] for i in kept if self.groups))


@dataclass(frozen=True)
class Dataset:
    train: ImageSet
    test: ImageSet
    scenes: tuple[str, ...] = SCENES
    """Settings for prompts to put the subject in, such as "in the forest"."""
    shifted: Exam | None = None
    """The OOD suite's test."""
    parts: Mapping[str, ImageSet] = field(default_factory=dict)
    """The splits as they came, where those are not `train` and `test`."""
    notes: tuple[str, ...] = ()
    """What a reader of its results must know."""
    validation: Exam | None = None
    """Images of its own for choosing settings, which are in neither `train` nor `test`."""
    shifted_validation: Exam | None = None
    """The same for the OOD suite."""
    draw_more: Callable[[str, int], ImageSet] | None = None
    """For drawn data: from a name and a count, so many new images of each class."""

    @property
    def splits(self) -> Mapping[str, ImageSet]:
        return self.parts or {"train": self.train, "test": self.test}


def photo_set(
    rows: Iterable[tuple[Path, int]], classes: Sequence[Category], strip: int = 0
) -> ImageSet:
    """From paths and labels."""
    pictures, labels = [], []
    for path, label in rows:
        if not 0 <= label < len(classes):
            raise ValueError(f"{path.name} is of no known class")
        pictures.append(ImageFile(path, "", strip))
        labels.append(int(label))
    return ImageSet(tuple(pictures), tuple(labels), ("",) * len(labels), tuple(classes))


def joined(*parts: ImageSet) -> ImageSet:
    names = ("pictures", "labels", "captions")
    columns = {name: tuple(chain(*(getattr(part, name) for part in parts))) for name in names}
    return replace(parts[0], **columns)
