"""`data`: what a dataset holds, and what is wrong with it."""

import csv
import json
from dataclasses import dataclass
from pathlib import Path

from rich import box
from rich.bar import Bar
from rich.console import Console
from rich.table import Table
from rich.text import Text

from benchmarks.config.settings import Config
from benchmarks.datasets.catalogue import DatasetEntry
from benchmarks.datasets.custom.sources import read_source
from benchmarks.datasets.custom.splitting import benchmark_of
from benchmarks.datasets.dataset import Dataset
from benchmarks.datasets.lookalikes import COPY, shared_images
from benchmarks.datasets.opening import open_dataset, open_native
from benchmarks.datasets.summary import thin_classes, thin_classes_notes
from benchmarks.graph.photos import NAMED, Photos, describe_problems
from benchmarks.report.sheet import spread_by_size
from benchmarks.suites.catalogue import Suite
from benchmarks.suites.settings import OwnData
from benchmarks.suites.splits import completed, training_split
from methods.data.images import ImageFile
from methods.errors import InputError

ROWS = 40


def download(entry: DatasetEntry, root: Path) -> None:
    if entry.name != "imagenet" and not any(layout.download for layout in entry.layouts):
        sources = " and ".join(layout.source for layout in entry.layouts)
        raise InputError(
            f"{entry.title} has no download here{sources and f'. Get it from {sources}'}"
        )
    from benchmarks.datasets.native import torchvision_sets

    try:
        torchvision_sets.download(entry.name, root)
    except (OSError, RuntimeError) as error:
        source = entry.layouts[0].source
        raise InputError(
            f"Fetching {entry.title} failed ({error}). Get it from {source}"
        ) from error


def save_split(
    entry: DatasetEntry,
    root: Path,
    protocol: Suite,
    config: Config,
    seed: int,
    cache: Path,
    file: Path,
) -> None:
    """As a table that `augment` reads, so that another tool can be given what our methods are."""
    if not (entry.source or entry.layouts):
        raise InputError(f"{entry.title} has no files to list.")
    dataset = open_dataset(entry, root, config.own_data, Photos(cache.resolve()))
    config = config.changed(longtail=completed(config.longtail, dataset.train, protocol))
    train = training_split(dataset.train, protocol, config, seed)
    labels = (train.classes[label].title for label in train.labels)
    try:
        with file.expanduser().open("x", encoding="utf-8", newline="") as table:
            csv.writer(table).writerows(
                [("path", "label"), *zip(train.pictures, labels, strict=True)]
            )
    except OSError as error:
        raise InputError(f"Cannot write {file} ({error.strerror}). Name a new file.") from error


@dataclass(frozen=True)
class Survey:
    title: str
    dataset: Dataset
    unreadable: list[tuple[Path, str]]
    duplicates: list[tuple[str, str]]
    """Each training image that is in the test split too, and its twin there."""

    @classmethod
    def of(cls, entry: DatasetEntry, root: Path, settings: OwnData, cache: Path) -> "Survey":
        photos = Photos(cache)
        if entry.source:
            parts, notes = read_source(entry.source, settings, cache)
            surveys = {name: photos.survey(images) for name, images in parts.items()}
            readable = {name: images for name, (images, _) in surveys.items()}
            dataset = benchmark_of(readable, notes, settings, photos)
            train, test = (readable["train"] if dataset.parts else dataset.train), dataset.test
        else:
            dataset = open_native(entry, root)
            surveys = {"train": photos.survey(dataset.train), "test": photos.survey(dataset.test)}
            train, test = (images for images, _ in surveys.values())
        twins = [
            (str(train.pictures[own]), str(test.pictures[other]))
            for own, other in shared_images(train, test, photos, COPY).items()
            if isinstance(train.pictures[own], ImageFile)
        ]
        return cls(entry.title, dataset, [p for _, found in surveys.values() for p in found], twins)

    def as_json(self) -> str:
        dataset = self.dataset
        report = {
            "dataset": self.title,
            "classes": [category.title for category in dataset.train.classes],
            "splits": {name: len(images) for name, images in dataset.splits.items()},
            "counts": {name: images.counts for name, images in dataset.splits.items()},
            "groups": self._groups(),
            "too_few_test_images": thin_classes(dataset.test),
            "unreadable": [{"file": str(path), "problem": why} for path, why in self.unreadable],
            "duplicates": [{"train": own, "test": other} for own, other in self.duplicates],
            "notes": dataset.notes,
        }
        return json.dumps(report, indent=1)

    def _groups(self) -> list[int] | None:
        shifted = self.dataset.shifted
        return [shifted.groups.count(group) for group in range(4)] if shifted else None

    def show(self, console: Console) -> None:
        dataset, say = self.dataset, console.print
        sizes = ", ".join(f"{len(images):,} {name}" for name, images in dataset.splits.items())
        say(f"{self.title}: {len(dataset.train.classes):,} classes; {sizes}", style="bold")
        say(self._plot(), soft_wrap=False)
        for note in (*dataset.notes, *thin_classes_notes(dataset.train, dataset.test)):
            say(note)
        if groups := self._groups():
            counts = " / ".join(f"{count:,}" for count in groups)
            say(f"OOD test, land birds on land and on water, then water birds: {counts}.")
        say(describe_problems(self.unreadable) if self.unreadable else "Every image can be read.")
        more = "; --json lists all" if len(self.duplicates) > NAMED else ""
        say(f"Training images that are in the test split too: {len(self.duplicates):,}{more}.")
        for own, other in self.duplicates[:NAMED]:
            say(f"  {own} = {other}")

    def _plot(self) -> Table:
        train, test = self.dataset.train, self.dataset.test
        counts, tested = train.counts, test.counts
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, caption_justify="left")
        if len(counts) > ROWS:
            table.caption = f"{ROWS} classes, from the largest to the smallest. --json has all."
        table.add_column("Class", overflow="fold")
        for heading in ("Tested on", "Trained on"):
            table.add_column(heading, justify="right")
        table.add_column("")
        for label in spread_by_size(range(len(counts)), counts, ROWS):
            bar = Bar(max(counts), 0, counts[label], width=20)
            name = Text(train.classes[label].title)
            table.add_row(name, f"{tested[label]:,}", f"{counts[label]:,}", bar)
        return table
