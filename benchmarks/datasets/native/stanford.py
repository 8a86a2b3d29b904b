"""Stanford Cars (Krause et al., 2013) and Stanford Dogs (Khosla et al., 2011)."""

from pathlib import Path

from scipy.io import loadmat

from benchmarks.datasets.dataset import Dataset, photo_set
from benchmarks.datasets.names import readable
from benchmarks.datasets.native.layouts import first_of
from methods.data.images import Category, ImageSet


def cars(folder: Path) -> Dataset:
    """Not torchvision's reader, which misses the doubled folders of the copy that most have."""
    names = loadmat(folder / "devkit/cars_meta.mat", squeeze_me=True)["class_names"]
    classes = [Category(str(name), "car") for name in names]

    def split(index: str, name: str) -> ImageSet:
        images = folder / name / name if (folder / name / name).is_dir() else folder / name
        rows = loadmat(folder / index, squeeze_me=True)["annotations"]
        return photo_set(((images / row["fname"], row["class"] - 1) for row in rows), classes)

    return Dataset(
        split("devkit/cars_train_annos.mat", "cars_train"),
        split("cars_test_annos_withlabels.mat", "cars_test"),
    )


def dogs(folder: Path) -> Dataset:
    images = first_of(folder, "Images", "images/Images", "images")
    train, test = (
        list(loadmat(folder / f"{split}_list.mat", squeeze_me=True)["file_list"])
        for split in ("train", "test")
    )
    breeds = sorted({file.partition("/")[0] for file in train})
    classes = [Category(readable(breed), "dog", code=breed) for breed in breeds]
    labels = {breed: label for label, breed in enumerate(breeds)}

    def split(files: list[str]) -> ImageSet:
        return photo_set(((images / f, labels[f.partition("/")[0]]) for f in files), classes)

    note = "These photos are ImageNet's, so a backbone trained on it may have seen the test split."
    return Dataset(split(train), split(test), notes=(note,))
