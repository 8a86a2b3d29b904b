"""Stanford Cars (Krause et al., 2013) and Stanford Dogs (Khosla et al., 2011)."""

from pathlib import Path
from typing import Any

from benchmarks.datasets.dataset import Dataset, DatasetEntry, photo_set
from benchmarks.datasets.names import readable
from benchmarks.datasets.published.layout import SMALL_TAIL, Layout, first_of
from methods.data.images import Category, ImageSet


def _read_mat(path: Path, variable: str) -> Any:
    from scipy.io import loadmat  # It is slow to import.

    return loadmat(path, squeeze_me=True)[variable]


def cars(folder: Path) -> Dataset:
    """torchvision's reader is not used, since it misses the common copy's doubled folders."""
    names = _read_mat(folder / "devkit/cars_meta.mat", "class_names")
    classes = [Category(str(name), "car") for name in names]

    def split(index: str, name: str) -> ImageSet:
        images = folder / name / name if (folder / name / name).is_dir() else folder / name
        rows = _read_mat(folder / index, "annotations")
        return photo_set(((images / row["fname"], row["class"] - 1) for row in rows), classes)

    return Dataset(
        split("devkit/cars_train_annos.mat", "cars_train"),
        split("cars_test_annos_withlabels.mat", "cars_test"),
    )


def dogs(folder: Path) -> Dataset:
    images = first_of(folder, "Images", "images/Images", "images")
    train, test = (
        list(_read_mat(folder / f"{split}_list.mat", "file_list")) for split in ("train", "test")
    )
    breeds = sorted({file.partition("/")[0] for file in train})
    classes = [Category(readable(breed), "dog", code=breed) for breed in breeds]
    labels = {breed: label for label, breed in enumerate(breeds)}

    def split(files: list[str]) -> ImageSet:
        return photo_set(((images / f, labels[f.partition("/")[0]]) for f in files), classes)

    note = "These photos are ImageNet's, so a backbone trained on it may have seen the test split."
    return Dataset(split(train), split(test), notes=(note,))


CARS_FILES = Layout(
    ("stanford_cars", "stanford-cars/stanford_cars"),
    ("devkit/cars_meta.mat", "devkit/cars_train_annos.mat", "cars_test_annos_withlabels.mat"),
    "the links in https://github.com/pytorch/vision/issues/7545, since its makers' page is gone. "
    "A copy in class folders or on Hugging Face can be given to --dataset as it is",
)
DOGS_FILES = Layout(
    ("stanford-dogs", "stanford_dogs", "StanfordDogs"),
    ("train_list.mat", "test_list.mat"),
    "http://vision.stanford.edu/aditya86/ImageNetDogs/ (images.tar and lists.tar)",
    any_name=True,
)
CARS = DatasetEntry("cars", "Stanford Cars", cars, (CARS_FILES,), SMALL_TAIL, sizes=(8144, 196))
DOGS = DatasetEntry("dogs", "Stanford Dogs", dogs, (DOGS_FILES,), SMALL_TAIL, sizes=(12_000, 120))
