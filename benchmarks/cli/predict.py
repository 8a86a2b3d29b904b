"""`predict`: labels for new photos, as CSV."""

import csv
import sys
from collections.abc import Iterator, Sequence
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated, cast

from typer import Argument

from benchmarks.api.classifier_card import ClassifierCard
from benchmarks.cli.options import exit_unless
from benchmarks.datasets.custom.listing import Listing
from benchmarks.datasets.custom.tree import scan
from benchmarks.files import inert, printable
from methods.errors import InputError


def predict(
    folder: Annotated[Path, Argument(help="A folder that `export` wrote.")],
    photos: Annotated[list[Path], Argument(help="Photos, or folders with photos at any depth.")],
) -> None:
    """Print each photo's path, label and probability as CSV."""
    ClassifierCard.read(folder.expanduser())
    listing = Listing()
    if not (files := list(_files(photos, listing))):
        raise InputError(f"There are no photos in {' or '.join(map(str, photos))}.")
    for note in listing.all_notes():
        print(note, file=sys.stderr)
    from benchmarks.api.classifier import Classifier  # It imports torch.

    classifier, all_were_read = Classifier.load(folder), True
    cast(TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8")
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(("path", "label", "probability"))
    for file, result in zip(files, classifier.try_many(files), strict=True):
        if isinstance(result, InputError):
            print(f"Error: {result}", file=sys.stderr)
            all_were_read = False
        else:
            cells = (inert(printable(file)), inert(result.label), f"{result.probability:.4f}")
            table.writerow(cells)
    exit_unless(all_were_read)


def _files(places: Sequence[Path], listing: Listing) -> Iterator[Path]:
    for place in (place.expanduser() for place in places):
        if place.is_dir():
            tree = scan(place, listing)
            listing.leave_out("of other kinds", (f for inner in tree.walk() for f in inner.others))
            yield from tree.all_photos()
        elif place.exists():
            yield place
        else:
            raise InputError(f"{place} does not exist. Name photos, or folders of them.")
