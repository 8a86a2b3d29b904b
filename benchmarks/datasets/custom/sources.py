"""Reads the user's data, of whichever kind, into splits that share one list of classes."""

import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.datasets.custom.folder import read_folder
from benchmarks.datasets.custom.listing import Listing, OwnData, Photo
from benchmarks.datasets.custom.rows import TABLE_SUFFIXES
from benchmarks.datasets.custom.table import read_table
from benchmarks.datasets.dataset import Groups, photo_set
from benchmarks.datasets.names import spoken
from benchmarks.engine.photos import Photos
from benchmarks.files import printable
from methods.data.images import Category, ImageSet
from methods.errors import InputError, few

ORDER: tuple[str, ...] = ("train", "val", "test")
HUGGING_FACE_FILES = ("dataset_dict.json", "state.json", "data/*.parquet")
REMEDIES = {
    **dict.fromkeys(
        (".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar"),
        "is an archive. Unpack it, and name the folder",
    ),
    **dict.fromkeys(
        (".npz", ".npy", ".h5", ".hdf5", ".mat", ".pt", ".pkl"),
        "holds arrays. Write them out as image files, in a folder for each class, and name that",
    ),
    ".parquet": "is a part of a Hugging Face dataset. Put it in FOLDER/data/, and name FOLDER",
}


@dataclass(frozen=True)
class Source:
    parts: dict[str, ImageSet]
    """The splits as they came, in the order train, val, test."""
    groups: Groups
    notes: list[str]

    def with_parts(self, checked: dict[str, ImageSet], photos: Photos) -> Source:
        """The same once `photos` has read its files, with a note on any that were cut short."""
        notes = list(self.notes)
        if names := sorted(map(printable, photos.cut_short)):
            notes.append(f"JPEG files that lack their last bytes, and are used: {few(names, 3)}.")
        return Source(checked, self.groups, notes)


def read_source(
    source: Path | str, settings: OwnData, cache: Path, only_train: bool = False
) -> Source:
    listing = _listing(source, settings, cache)
    _set_aside_unlabelled(listing)
    for name in ("val", "test") if only_train else ():
        listing.leave_out(f"in the {name} split", (p.path for p in listing.splits.pop(name, ())))
    splits = {name: listing.splits[name] for name in ORDER if name in listing.splits}
    # The training split's spelling wins, since `augment` names its folders by it.
    given = dict.fromkeys(photo.label for name in reversed(splits) for photo in splits[name])
    for label in given:
        if printable(label) != label:
            raise InputError(
                f"The name of the class '{printable(label)}' in {printable(source)} is not UTF-8, "
                "so its letters cannot be known. Rename it."
            )
    spellings = dict(sorted({_composed(label): label for label in given}.items()))
    classes = [Category(spoken(name), "", label) for name, label in spellings.items()]
    numbers = {name: number for number, name in enumerate(spellings)}

    def image_set(photos: list[Photo]) -> ImageSet:
        # Neither the order of rows nor a repeated one changes anything.
        rows = {(numbers[_composed(photo.label)], photo.path): photo.caption for photo in photos}
        order = sorted(rows, key=lambda row: (row[0], row[1].parts))
        images = photo_set(((path, label) for label, path in order), classes)
        return replace(images, captions=tuple(rows[row] for row in order))

    groups = {str(p.path): p.groups for photos in splits.values() for p in photos if p.groups}
    parts = {name: image_set(photos) for name, photos in splits.items()}
    return Source(parts, groups, listing.all_notes())


def _listing(source: Path | str, settings: OwnData, cache: Path) -> Listing:
    try:
        if isinstance(source, str) or any(any(source.glob(f)) for f in HUGGING_FACE_FILES):
            # It is slow to import.
            from benchmarks.datasets.custom.hugging_face import read_hugging_face

            return read_hugging_face(source, settings, cache)
        if not source.is_file():
            return read_folder(source, settings)
        if (suffix := source.suffix.lower()) in TABLE_SUFFIXES:
            return read_table(source, settings)
    except PermissionError as error:
        raise InputError(f"{error.filename} cannot be read ({error.strerror}).") from error
    usual = f"is no table of labels. Name a folder, or a table in {few(TABLE_SUFFIXES)}"
    raise InputError(f"{source} {REMEDIES.get(suffix, usual)}.")


def _set_aside_unlabelled(listing: Listing) -> None:
    """A split whose only class is none of training's, such as `unknown` or -1, has no labels."""
    labels = {name: {_composed(p.label) for p in part} for name, part in listing.splits.items()}
    for name in (name for name in labels if labels[name].isdisjoint(labels["train"])):
        if len(labels[name]) > 1:
            raise InputError(
                f"No class of the {name} split ({few(sorted(labels[name]), 4)}) is one of the "
                f"training split's ({few(sorted(labels['train']), 4)}). Name them alike."
            )
        reason = f"in the {name} split, whose only label, '{min(labels[name])}', is no class"
        listing.leave_out(reason, (photo.path for photo in listing.splits.pop(name)))


def _composed(label: str) -> str:
    return " ".join(unicodedata.normalize("NFC", label).split())
