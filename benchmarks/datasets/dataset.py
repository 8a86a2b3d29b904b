"""A dataset: its entry in the catalogue, and the images that its loader returns."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from benchmarks.datasets.published.layout import Layout
from methods.data.images import Category, ImageFile, ImageSet
from methods.text.scenes import SCENES

Groups = Mapping[str, tuple[str, ...]]
"""By a photo's path, the names of its patient, its clip or the like."""


@dataclass(frozen=True)
class TestSet:
    """The images that a model is scored on."""

    images: ImageSet
    groups: tuple[str, ...] = ()
    """In a shifted test, the name of each image's group. Each group's accuracy is a metric."""
    group_names: tuple[str, ...] = ()
    """All of the dataset's groups, which the harness fills in from its entry."""

    def capped(self, per_class: int | None) -> TestSet:
        """The first `per_class` images of each class, or all of them if that is None."""
        if per_class is None:
            return self
        kept = sorted(index for members in self.images.members for index in members[:per_class])
        groups = tuple(self.groups[index] for index in kept) if self.groups else ()
        return replace(self, images=self.images.subset(kept), groups=groups)


@dataclass(frozen=True)
class Dataset:
    """A loader reads only indexes. Photos are checked once a run has picked them."""

    train: ImageSet
    test: ImageSet
    scenes: tuple[str, ...] = SCENES
    """Settings for prompts to put the subject in, such as "in the forest"."""
    shifted: TestSet | None = None
    """The OOD suite's test."""
    parts: Mapping[str, ImageSet] = field(default_factory=dict)
    """The splits as they came, where those are not `train` and `test`."""
    notes: tuple[str, ...] = ()
    """What a reader of its results must know."""
    validation: TestSet | None = None
    """The images for choosing settings, which are in neither `train` nor `test`."""
    shifted_validation: TestSet | None = None
    """The same for the OOD suite."""
    draw_more: Callable[[str, int], ImageSet] | None = None
    """For drawn data: from a name and a count, so many new images of each class."""
    judge: Path | None = None
    """For the aviary: the model that reads a generated bird's traits."""
    groups: Groups = field(default_factory=dict)
    """Photos that share a group are never on both sides of a split that the harness makes."""
    folds: tuple[tuple[ImageSet, ImageSet], ...] = ()
    """Where the test rotates, each fold's training and test images. `train` and `test` are the
    first fold's."""

    def for_seed(self, seed: int) -> Dataset:
        if not self.folds:
            return self
        train, test = self.folds[seed % len(self.folds)]
        return replace(self, train=train, test=test)

    @property
    def splits(self) -> Mapping[str, ImageSet]:
        return self.parts or {"train": self.train, "test": self.test}


@dataclass(frozen=True)
class DatasetEntry:
    """What is known of a dataset before any of its files is read."""

    name: str
    title: str
    load: Callable[..., Dataset] | None = None
    """It is given the folder of each of `layouts` or, if there are none, the data root."""
    layouts: tuple[Layout, ...] = ()
    longtail: Mapping[str, float | str] = field(default_factory=dict)
    """Its values of the `longtail` settings. Those left out follow from its class sizes."""
    sizes: tuple[int, int] | None = None
    """The published numbers of training images and of classes."""
    summary: str = ""
    source: Path | str | None = None
    """In place of `load`: the user's folder or table, or a name on Hugging Face."""
    profile: str | None = None
    """The profile used when none is named. None is `gpu` or `cpu`, as the machine allows."""
    groups: Mapping[str, str] = field(default_factory=dict)
    """If it has a shifted test, each group's heading by its name, in the order of the columns."""
    groups_note: str = ""
    """Explains those headings under a table."""


def photo_set(
    rows: Iterable[tuple[Path, int]], classes: Sequence[Category], strip: int = 0
) -> ImageSet:
    """The images of `rows`, each a path and an index into `classes`.

    `strip` rows of pixels are cut from the bottom of each.
    """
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
