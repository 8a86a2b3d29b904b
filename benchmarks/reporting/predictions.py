"""Each trial's answer for each test image, and the classes that it confuses most."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from benchmarks.files import inert, printable, write_text
from benchmarks.reporting.records import Record
from benchmarks.reporting.sheet import data_address
from methods.data.images import ImageFile, ImageSet, Picture

PREDICTIONS = "predictions"
PAIRS, PICTURES = 5, 4


def write_predictions(out: Path, record: Record, test: ImageSet, guesses: Sequence[int]) -> None:
    """A CSV file with the record's name. A drawn image has its number in place of a path."""
    if (file := out / PREDICTIONS / f"{record.file_stem}.csv").exists():
        return
    names = dict(enumerate(map(inert, record.classes["name"])))
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(("path", "label", "predicted"))
    for number, (picture, guess) in enumerate(zip(test.pictures, guesses, strict=True)):
        path = inert(printable(picture.path)) if isinstance(picture, ImageFile) else number
        writer.writerow((path, names[test.labels[number]], names.get(guess, "")))
    write_text(file, text.getvalue())


def confusions_file(out: Path, record: Record) -> Path:
    return out / "galleries" / f"confused-{record.id}.json"


def confusions(answers: Iterable[tuple[ImageSet, Sequence[int]]]) -> list[dict[str, Any]]:
    """The commonest mistakes in some seeds' test sets and guesses, with the images of each."""
    mistakes: dict[tuple[int, int], Counter[Picture]] = {}
    asked, example = Counter[int](), dict[int, Picture]()
    for test, guesses in answers:
        asked.update(test.labels)
        for picture, label, guess in zip(test.pictures, test.labels, guesses, strict=True):
            if guess == label:
                example.setdefault(label, picture)
            elif guess >= 0:  # A language model's reply may be no class at all.
                mistakes.setdefault((label, guess), Counter())[picture] += 1
    commonest = sorted(mistakes, key=lambda pair: (-mistakes[pair].total(), pair))[:PAIRS]
    return [
        {
            "label": test.classes[label].title,
            "predicted": test.classes[guess].title,
            "count": mistakes[label, guess].total(),
            "of": asked[label],
            "images": [data_address(p) for p, _ in mistakes[label, guess].most_common(PICTURES)],
            "example": data_address(example[guess]) if guess in example else None,
        }
        for label, guess in commonest
    ]
