"""The user's photos in folders: which folders are wrappers, which are splits and which classes."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from benchmarks.datasets.custom.captions import METADATA, read_captions
from benchmarks.datasets.custom.listing import Listing, OwnData, Photo
from benchmarks.datasets.custom.split_names import (
    IMAGE_WORDS,
    split_name,
    splits_among,
    words_of,
)
from benchmarks.datasets.custom.table import Table, labelled_tables, read_tables
from benchmarks.datasets.custom.tree import Folder, scan
from methods.errors import InputError, few

UNLABELLED = {
    *("nolabel", "nolabels", "unlabelled", "unlabeled", "unannotated", "unsorted"),
    *("uncategorised", "uncategorized", "unclassified"),
}
SHOWN = 4


def read_folder(root: Path, settings: OwnData, with_captions: bool = True) -> Listing:
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Name one that holds a folder for each class.")
    reader = _Reader(settings, with_captions)
    tree = scan(root, listing := reader.listing)
    reader.read(tree)
    if "train" not in listing.splits:
        raise InputError(
            f"{root} holds no photos to train on. Put them in a folder for each class."
        )
    used = reader.accounted | {photo.path for part in listing.splits.values() for photo in part}
    listing.leave_out("in no split or row", (p for p in tree.all_photos() if p not in used))
    others = (file for folder in tree.walk() for file in folder.others if file not in used)
    listing.leave_out("of other kinds", others)
    return listing


def class_folders(root: Path) -> dict[str, list[Path]]:
    """Each class's training images, in torchvision's order of classes."""
    classes: dict[str, list[Path]] = {}
    for photo in read_folder(root, OwnData(), with_captions=False).splits["train"]:
        classes.setdefault(photo.label, []).append(photo.path)
    return dict(sorted(classes.items()))


class _Reader:
    def __init__(self, settings: OwnData, with_captions: bool) -> None:
        self.settings, self.with_captions, self.listing = settings, with_captions, Listing()
        self.accounted: set[Path] = set()
        """The files that were read, or left out for a reason of their own."""

    def read(self, tree: Folder) -> None:
        top = _unwrapped(tree)
        if top is not tree:
            self.listing.notes.append(f"The data is inside {top.path.relative_to(tree.path)}/.")
        splits = _split_folders(top)
        if splits and "train" not in splits:
            raise InputError(
                f"{top.path} has folders for {' and '.join(splits)}, but none to train."
            )
        # Split folders that hold classes or tables of their own need no table beside them.
        needs_table = not splits or not all(map(_is_labelled, splits["train"]))
        if needs_table and self._read_tables([tree, top], top, None):
            return
        if not splits:
            self._read_classes(top, "train", [tree, top])
            return
        for split in ("train", "val", "test"):
            for folder in splits.get(split, ()):
                self._read_split(folder, split, [tree, top])

    def _read_split(self, folder: Folder, split: str, above: Sequence[Folder]) -> None:
        trained = {photo.label for photo in self.listing.splits.get("train", ())}
        inner = _unwrapped(folder, classes=trained)
        if self._read_tables([folder, inner], inner, split):
            return
        if split != "train" and not inner.with_photos:
            self._leave_out(f"without labels in {folder.name}/", folder)
        else:
            self._read_classes(inner, split, [*above, folder, inner])

    def _read_tables(self, places: Sequence[Folder], folder: Folder, split: str | None) -> bool:
        """Reads the labels of `folder` from a table in one of `places`, if that is their source."""
        if self.settings.class_depth:
            return False
        has_classes = _has_classes(folder)
        files = list(dict.fromkeys(file for place in places for file in place.others))
        # Where nothing else can label the training photos, a table's fault is the cause to name.
        must_read = not has_classes and split in (None, "train")
        tables = labelled_tables(files, self.settings, must_read)
        if not tables or (has_classes and not _says_more_than_folders(tables, folder)):
            return False
        self.accounted |= read_tables(tables, self.settings, self.listing, split)
        self.listing.notes.append(f"The labels are from {few(t.path.name for t in tables)}.")
        return True

    def _read_classes(self, folder: Folder, split: str, above: Sequence[Folder]) -> None:
        if folder.photos:
            raise InputError(
                f"{folder.photos[0]} is in no class. Put each photo in a folder named for its "
                "class, or name a table of labels in place of the folder."
            )
        classes = []
        for inner in folder.with_photos:
            if "".join(words_of(inner.name)) in UNLABELLED:
                self._leave_out(f"without labels in {inner.name}/", inner)
            else:
                classes.append(inner)
        found = [pair for inner in classes for pair in self._photos_of(inner, split)]
        if split == "train":
            self._note_other_readings(classes)
        places = [*above, *classes] if split == "train" and self.with_captions else []
        tables = list(dict.fromkeys(f for p in places for f in p.others if f.name == METADATA))
        self.accounted.update(tables)
        captions = read_captions(tables, [photo.path for _, photo in found])
        for (its_split, photo), caption in zip(found, captions, strict=True):
            self.listing.add(its_split, photo._replace(caption=caption))

    def _photos_of(self, top: Folder, split: str) -> Iterator[tuple[str, Photo]]:
        """The photos below one of the first level's folders, each with its split."""
        depth = self.settings.class_depth or 1
        levels = (depth,) if isinstance(depth, int) else depth
        inner_splits = _inner_splits(top)
        for folder in (folder for folder in top.walk() if folder.photos):
            names, its_split = list(folder.path.relative_to(top.path.parent).parts), split
            if inner_splits:
                its_split = inner_splits[names.pop(1)]
            # A class with no finer ones inside it keeps its own name.
            label = " ".join(dict.fromkeys(names[min(level, len(names)) - 1] for level in levels))
            rest = [name for level, name in enumerate(names, 1) if level not in levels]
            groups = ("/".join(rest),) if rest and self.settings.group_by_folder else ()
            yield from ((its_split, Photo(label, path, "", groups)) for path in folder.photos)

    def _note_other_readings(self, classes: Sequence[Folder]) -> None:
        nested = [folder for folder in classes if folder.with_photos and not _inner_splits(folder)]
        is_chosen = self.settings.class_depth or self.settings.group_by_folder
        if is_chosen or not any(len(f.with_photos) > 1 or f.photos for f in nested):
            return
        fine = list(dict.fromkeys(i.name for f in classes for i in f.with_photos or [f]))
        self.listing.notes.append(
            f"The folders are nested. They are read as {len(classes):,} classes "
            f"({few((folder.name for folder in classes), SHOWN)}). --set own_data.class_depth=2 "
            f"reads them as {len(fine):,} ({few(fine, SHOWN)}), and 'own_data.class_depth=[1,2]' "
            "joins both names. If the inner folders are clips or patients, --set "
            "own_data.group_by_folder=true keeps each on one side of the split."
        )

    def _leave_out(self, reason: str, folder: Folder) -> None:
        self.accounted.update(photos := list(folder.all_photos()))
        self.listing.leave_out(reason, photos)


def _unwrapped(folder: Folder, classes: Collection[str] = ()) -> Folder:
    """Passes through lone folders, as archives leave them, to the one that holds several.

    Where there is none, or the lone folder is one of `classes`, it is a class and no wrapper.
    """
    inner = folder
    while not inner.photos and len(below := inner.with_photos) == 1:
        if below[0].name in classes:
            break
        inner = below[0]
        if len(inner.with_photos) > 1 and not inner.photos:
            return inner
        if labelled_tables(inner.others, OwnData(), must_read=False):
            return inner
    return folder


def _split_folders(folder: Folder) -> dict[str, list[Folder]]:
    """The folders of each split. One folder called `train` among others is a class."""
    folders = folder.with_photos
    named = splits_among(inner.name for inner in folder.folders)
    for inner in folders:
        # With any affix, it is a split if it holds the same classes as another of such a name.
        if (parsed := split_name(inner.name)) and any(
            other is not inner and split_name(other.name) and _share_classes(inner, other)
            for other in folders
        ):
            named[inner.name] = parsed.split
    if len(set(named.values())) < 2 and not (named and len(named) == len(folders)):
        return {}
    splits: dict[str, list[Folder]] = {}
    for inner in (inner for inner in folder.folders if inner.name in named):
        splits.setdefault(named[inner.name], []).append(inner)
    return splits


def _share_classes(one: Folder, other: Folder) -> bool:
    return len({f.name for f in one.with_photos} & {f.name for f in other.with_photos}) > 1


def _inner_splits(folder: Folder) -> dict[str, str]:
    """The split of each folder in a class's, if that holds only splits, as `fern/train` is one."""
    named = splits_among(inner.name for inner in folder.with_photos)
    return named if len(named) == len(folder.with_photos) and not folder.photos else {}


def _has_classes(folder: Folder) -> bool:
    """Whether its folders' names can be labels. `images_1` and `images_2` are only containers."""
    names = {tuple(words_of(inner.name)) for inner in folder.with_photos}
    are_containers = len(names) == 1 and not IMAGE_WORDS.isdisjoint(*names)
    return bool(names) and not folder.photos and not are_containers and not _split_folders(folder)


def _is_labelled(split: Folder) -> bool:
    inner = _unwrapped(split)
    tables = labelled_tables([*split.others, *inner.others], OwnData(), must_read=False)
    return bool(tables) or (len(inner.with_photos) > 1 and _has_classes(inner))


def _says_more_than_folders(tables: Sequence[Table], folder: Folder) -> bool:
    """Whether tables beside class folders add splits or groups. Raises if their labels differ."""
    labels: dict[str, str] = {}
    names = {inner.name for inner in folder.with_photos}
    for table in tables:
        for row in (row for row in table.rows if row.label):
            holder = next((part for part in row.image.split("/") if part in names), None)
            if holder and labels.setdefault(holder, row.label) != row.label:
                raise InputError(
                    f"{table.path.name} gives the photos in {holder}/ several labels, so either "
                    f"it or the folders name the classes. To use the table, name {table.path} in "
                    "place of the folder. To use the folders, --set own_data.class_depth=1."
                )
    return len(tables) > 1 or any(row.split or row.groups for row in tables[0].rows)
