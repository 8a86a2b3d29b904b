"""`data`: what a dataset holds, and what is wrong with it."""

import csv
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from rich import box
from rich.bar import Bar
from rich.table import Table
from rich.text import Text
from typer import Argument, Option

from benchmarks.api.folders import refuse_inside, writable
from benchmarks.cli import options
from benchmarks.cli.options import console, exit_unless
from benchmarks.datasets.catalogue import find_dataset, load_dataset, open_dataset
from benchmarks.datasets.custom.listing import OwnData
from benchmarks.datasets.custom.sources import read_source
from benchmarks.datasets.custom.splitting import benchmark_of
from benchmarks.datasets.dataset import Dataset, DatasetEntry
from benchmarks.datasets.lookalikes import shared_images
from benchmarks.engine.photos import NAMED, Photos, describe_problems
from benchmarks.reporting.notes import thin_classes, thin_classes_notes
from benchmarks.reporting.sheet import spread_by_size
from benchmarks.suites.config import load_config
from benchmarks.suites.registry import find_suite
from benchmarks.suites.suite import Protocol
from methods.data.images import ImageFile, ImageSet
from methods.errors import InputError

ROWS = 40


def data(
    dataset: Annotated[str, Argument(help=options.DATASET_HELP)],
    data_root: options.DataRoot = Path("data"),
    as_json: Annotated[bool, Option("--json", help="Everything, for programs.")] = False,
    download: Annotated[bool, Option("--download", help="Fetch it from its makers first.")] = False,
    save_split: Annotated[
        Path | None, Option(help="Only write a seed's training images to this new CSV file.")
    ] = None,
    suite: Annotated[str, Option(help="The protocol of --save-split.")] = "conventional",
    seed: Annotated[int, Option(min=0, help="The seed of --save-split.")] = 0,
    assignments: options.Assignments = None,
    file: options.ConfigFile = None,
    cache: Annotated[Path, Option(help="Where what was read is remembered.")] = Path("runs/cache"),
) -> None:
    """Check a dataset: its classes, their sizes, unreadable files and duplicates."""
    entry, protocol = find_dataset(dataset), find_suite(suite)
    if save_split and not isinstance(protocol, Protocol):
        raise InputError(
            f"The split of {protocol.name} depends on the profile. Give --suite the protocol that "
            "your run uses: conventional, fewshot, longtail or ood."
        )
    config = load_config("cpu", entry, protocol, file, assignments or [])
    refuse_inside(entry.source, cache)
    if download:
        download_dataset(entry, writable(data_root))
    photos = Photos(writable(cache).resolve())
    if save_split and isinstance(protocol, Protocol):
        opened = open_dataset(entry, data_root, config.own_data, photos)
        settings = protocol.settings(protocol.completed(config, opened.train))
        return write_split(protocol.split(opened.for_seed(seed).train, settings, seed), save_split)
    survey = Survey.of(entry, data_root, config.own_data, photos)
    if as_json:
        print(survey.as_json())
    else:
        survey.show()
    exit_unless(not survey.unreadable)


def download_dataset(entry: DatasetEntry, root: Path) -> None:
    downloads = [layout.download for layout in entry.layouts if layout.download]
    source = " and ".join(layout.source for layout in entry.layouts)
    if not downloads:
        raise InputError(
            f"{entry.title} has no download here{source and f'. Get it from {source}'}"
        )
    try:
        for download in downloads:
            download(root)
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"Fetching {entry.title} failed ({error}). Get it from {source}"
        ) from error


def write_split(train: ImageSet, file: Path) -> None:
    """Writes a table that `augment` reads, so that another tool can get the same images."""
    if not isinstance(train.pictures[0], ImageFile):
        raise InputError("This dataset is drawn, and has no files to list.")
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
    def of(cls, entry: DatasetEntry, root: Path, settings: OwnData, photos: Photos) -> Survey:
        if entry.source:
            source = read_source(entry.source, settings, photos.cache)
            surveys = {name: photos.survey(images) for name, images in source.parts.items()}
            source = source.with_parts({n: images for n, (images, _) in surveys.items()}, photos)
            train = test = source.parts["train"].subset([])
            try:
                dataset = benchmark_of(source, settings, photos)
            except InputError:
                # The files that cannot be read are then the cause to report.
                if not any(problems for _, problems in surveys.values()):
                    raise
                dataset = Dataset(source.parts["train"], test, notes=tuple(source.notes))
            if dataset.parts:  # A split of our own has no copies on both sides.
                train, test = source.parts["train"], dataset.test
        else:
            dataset = load_dataset(entry, root)
            surveys = {"train": photos.survey(dataset.train), "test": photos.survey(dataset.test)}
            train, test = (images for images, _ in surveys.values())
        twins = [
            (str(train.pictures[trained]), str(test.pictures[other]))
            for trained, other in shared_images(train, test, photos).items()
            if isinstance(train.pictures[trained], ImageFile)
        ]
        return cls(entry.title, dataset, [p for _, found in surveys.values() for p in found], twins)

    def as_json(self) -> str:
        dataset = self.dataset
        report = {
            "dataset": self.title,
            "classes": [category.title for category in dataset.train.classes],
            "splits": {name: len(images) for name, images in dataset.splits.items()},
            "counts": {name: images.counts for name, images in dataset.splits.items()},
            "groups": list(self._groups().values()) or None,
            "too_few_test_images": thin_classes(dataset.test),
            "unreadable": [{"file": str(path), "problem": why} for path, why in self.unreadable],
            "duplicates": [{"train": trained, "test": other} for trained, other in self.duplicates],
            "notes": dataset.notes,
        }
        return json.dumps(report, indent=1)

    def _groups(self) -> dict[str, int]:
        """The images in each group of its shifted test, in the order of the groups' names."""
        shifted = self.dataset.shifted
        return {n: shifted.groups.count(n) for n in sorted(shifted.group_names)} if shifted else {}

    def show(self) -> None:
        dataset, say = self.dataset, console.print
        sizes = ", ".join(f"{len(images):,} {name}" for name, images in dataset.splits.items())
        say(f"{self.title}: {len(dataset.train.classes):,} classes; {sizes}", style="bold")
        say(self._plot(), soft_wrap=False)
        for note in (*dataset.notes, *thin_classes_notes(dataset.train, dataset.test)):
            say(note)
        if groups := self._groups():
            say(f"OOD test: {', '.join(f'{n:,} {name}' for name, n in groups.items())}.")
        say(describe_problems(self.unreadable) if self.unreadable else "Every image can be read.")
        more = "; --json lists all" if len(self.duplicates) > NAMED else ""
        say(f"Training images that are in the test split too: {len(self.duplicates):,}{more}.")
        for trained, other in self.duplicates[:NAMED]:
            say(f"  {trained} = {other}")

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
            bar = Bar(max(1, *counts), 0, counts[label], width=20)
            name = Text(train.classes[label].title)
            table.add_row(name, f"{tested[label]:,}", f"{counts[label]:,}", bar)
        return table
