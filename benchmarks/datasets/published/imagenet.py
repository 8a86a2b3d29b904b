"""ImageNet-1K (Deng et al., 2009), and its long-tailed part (Liu et al., 2019)."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.datasets.dataset import Dataset, DatasetEntry, TestSet, photo_set
from benchmarks.datasets.published.layout import (
    LARGE_TAIL,
    LONG_TAIL_LISTS,
    UNCUT_TAIL,
    Layout,
    labelled,
    lines,
)
from benchmarks.datasets.published.torchvision_sets import torchvision_reader
from methods.data.images import Category
from methods.errors import InputError

# The classes are in WordNet's order, so kinds come in runs. Each label starts one.
KINDS = {
    **{0: "fish", 7: "bird", 25: "animal", 80: "bird", 101: "animal", 127: "bird"},
    **{147: "animal", 151: "dog", 269: "animal", 389: "fish", 398: "object", 924: "food"},
    **{970: "scene", 981: "person", 984: "plant", 991: "fungus", 998: "plant", 999: "object"},
}
KAGGLE_LABELS = "LOC_val_solution.csv"


def _classes() -> list[Category]:
    from open_clip import IMAGENET_CLASSNAMES  # These import torch.
    from timm.data import ImageNetInfo

    info, uses = ImageNetInfo(), Counter(IMAGENET_CLASSNAMES)
    classes, kind = [], ""
    for label, name in enumerate(IMAGENET_CLASSNAMES):
        if uses[name] > 1:  # WordNet tells them apart
            name = info.index_to_description(label).partition(",")[0]
        kind = KINDS.get(label, kind)
        classes.append(Category(name, kind, code=info.index_to_label_name(label)))
    return classes


def _in_class_folders(folder: Path, classes: Sequence[Category]) -> Iterator[tuple[Path, int]]:
    for label, category in enumerate(classes):
        files = sorted((folder / category.code).glob("[!.]*.[Jj][Pp]*[Gg]"))
        if not files:
            raise InputError(f"{folder / category.code} has no images. Unpack the whole archive.")
        yield from ((file, label) for file in files)


def _validation(folder: Path, classes: Sequence[Category]) -> Iterator[tuple[Path, int]]:
    """The official archive is flat, and has its labels elsewhere."""
    if (folder / "val" / classes[0].code).is_dir():
        return _in_class_folders(folder / "val", classes)
    labels = {category.code: label for label, category in enumerate(classes)}
    for place in (folder, *folder.parents[:3]):
        if (place / KAGGLE_LABELS).is_file():
            rows = sorted(list(csv.reader(lines(place / KAGGLE_LABELS)))[1:])
            return ((folder / f"val/{name}.JPEG", labels[boxes.split()[0]]) for name, boxes in rows)
    raise InputError(
        f"{folder / 'val'} is not sorted into a folder for each class, and so has no labels. Sort "
        f"it, or put {KAGGLE_LABELS} (from ImageNet's Kaggle page) in {folder}."
    )


def whole(folder: Path) -> Dataset:
    classes = _classes()
    train = photo_set(_in_class_folders(folder / "train", classes), classes)
    test = photo_set(_validation(folder, classes), classes)
    return Dataset(train, test, notes=("Tested on the official validation split.",))


def long_tailed(folder: Path) -> Dataset:
    """The lists lie in ImageNet's folder, or in one beside it."""
    classes = _classes()
    places = (folder, *IMAGENET_FILES.places(folder.parent))
    images = next((place for place in places if (place / "train").is_dir()), folder)
    # Both the lists and the validation folder come flat or sorted.
    is_sorted = (images / "val" / classes[0].code).is_dir()
    train = ((images / name, label) for name, label in labelled(folder / "ImageNet_LT_train.txt"))
    test = (
        (images / "val" / (classes[label].code if is_sorted else "") / Path(name).name, label)
        for name, label in labelled(folder / "ImageNet_LT_test.txt")
    )
    validation = None
    if (listed := folder / "ImageNet_LT_val.txt").is_file():  # Only `tune` needs it.
        rows = ((images / name, label) for name, label in labelled(listed))
        validation = TestSet(photo_set(rows, classes))
    return Dataset(photo_set(train, classes), photo_set(test, classes), validation=validation)


def _unpack(root: Path) -> None:
    """The archives are behind a sign-in, so the user must have put them there."""
    for split in ("train", "val"):
        torchvision_reader("ImageNet")(root / "imagenet", split)


IMAGENET_FILES = Layout(
    ("imagenet", "ImageNet", "ILSVRC2012", "ILSVRC/Data/CLS-LOC"),
    ("train/n01440764", "val"),
    "https://www.image-net.org/download.php, after signing in. Put its train, val and devkit "
    "archives in imagenet/",
    download=_unpack,
    any_name=True,
    is_class_folders=True,
)
LT_FILES = Layout(
    ("imagenet-lt", "ImageNet_LT", *IMAGENET_FILES.folders),
    ("ImageNet_LT_train.txt", "ImageNet_LT_test.txt"),
    LONG_TAIL_LISTS,
    any_name=True,
)
IMAGENET = DatasetEntry(
    "imagenet", "ImageNet-1K", whole, (IMAGENET_FILES,), LARGE_TAIL, sizes=(1_281_167, 1000)
)
IMAGENET_LT = DatasetEntry(
    "imagenet-lt", "ImageNet-LT", long_tailed, (LT_FILES,), UNCUT_TAIL, sizes=(115_846, 1000)
)
