"""One walk over the user's folder, which tells photos from everything else in it."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.datasets.custom.listing import Listing
from benchmarks.datasets.custom.split_names import IMAGE_WORDS, words_of

SHEET = "sheet.png"
"""`augment` leaves one beside its class folders."""
# The last row is listed so that those are refused by name, and not passed over.
IMAGE_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".avif", ".bmp", ".gif"),
    *(".tif", ".tiff", ".ppm", ".pgm", ".pbm", ".pnm", ".tga", ".jp2", ".j2k"),
    *(".heic", ".heif", ".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".dcm"),
}
LITTER = {
    *("__macosx", "__pycache__", "lost+found", "$recycle.bin", "system volume information"),
    *("@eadir", "#recycle", "#snapshot", "@recycle", "@recently-snapshot", "@__thumb"),
}
DERIVED = {
    *("mask", "masks", "segmentation", "segmentations", "seg", "gt", "trimaps", "annotations"),
    *("labels", "groundtruth", "thumbnails", "thumbs", "thumb"),
}
"""Words for images that are made of a photo, and are no photos themselves."""


@dataclass
class Folder:
    path: Path
    photos: list[Path] = field(default_factory=list)
    others: list[Path] = field(default_factory=list)
    """Visible files of other kinds, such as tables."""
    folders: list[Folder] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def with_photos(self) -> list[Folder]:
        """Those of its folders that hold a photo at any depth."""
        return [folder for folder in self.folders if any(folder.all_photos())]

    def walk(self) -> Iterator[Folder]:
        yield self
        for folder in self.folders:
            yield from folder.walk()

    def all_photos(self) -> Iterator[Path]:
        return (photo for folder in self.walk() for photo in folder.photos)


def is_image(name: str) -> bool:
    return os.path.splitext(name)[1].lower() in IMAGE_SUFFIXES  # noqa: PTH122 - it is far faster


def scan(root: Path, listing: Listing) -> Folder:
    """The tree below `root`, in order of names. Litter and masks are left out in `listing`."""
    return _scan(root, listing, frozenset())


def _scan(path: Path, listing: Listing, above: frozenset[str]) -> Folder:
    folder = Folder(path)
    if (real := os.path.realpath(path)) in above:  # A link has led back up.
        return folder
    with os.scandir(path) as found:
        entries = sorted(found, key=lambda entry: entry.name)
    for entry in entries:
        if entry.name.startswith(".") or entry.name.lower() in LITTER:
            files = (Path(at, name) for at, _, names in os.walk(entry.path) for name in names)
            listing.leave_out("as hidden or a system's", files if entry.is_dir() else [entry.path])
        elif entry.is_dir():
            folder.folders.append(_scan(path / entry.name, listing, above | {real}))
        elif is_image(entry.name) and entry.name != SHEET:
            folder.photos.append(path / entry.name)
        else:
            folder.others.append(path / entry.name)
    listing.leave_out("as masks or thumbnails", _take_derived(folder))
    if folder.others:  # A file of a photo's own, such as its boxes, is no table of labels.
        stems = {photo.stem for photo in folder.photos}
        listing.leave_out("of other kinds", (f for f in folder.others if f.stem in stems))
        folder.others = [file for file in folder.others if file.stem not in stems]
    return folder


def _take_derived(folder: Folder) -> list[Path]:
    """Removes `masks/` from beside photos or `images/`, and `1_mask.png` from beside `1.png`.

    Without those neighbours it stays, since `mask` beside `no_mask` is a class.
    """
    names = {photo.name.rpartition(".")[0] for photo in folder.photos}

    def is_derived(photo: Path) -> bool:
        parts = photo.name.rpartition(".")[0].split("_")
        ends = (n for n in range(1, len(parts)) if parts[n].lower() in DERIVED)
        return any("_".join(parts[:end]) in names for end in ends)

    taken = list(filter(is_derived, folder.photos))
    if derived := set(taken):
        folder.photos = [photo for photo in folder.photos if photo not in derived]
    if folder.photos or any(is_image_folder(inner.name) for inner in folder.folders):
        for inner in [f for f in folder.folders if "".join(words_of(f.name)) in DERIVED]:
            for part in inner.walk():
                taken += part.photos
                part.photos = []
    return taken


def is_image_folder(name: str) -> bool:
    """Whether a name such as `images` or `JPEGImages` says only that a folder holds images."""
    words = words_of(name.removeprefix("JPEG"))
    return bool(words) and IMAGE_WORDS.issuperset(words)
