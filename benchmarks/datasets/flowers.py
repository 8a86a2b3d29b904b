"""Oxford Flowers-102 (Nilsback and Zisserman, 2008), in its native layout."""

from pathlib import Path

from benchmarks.datasets.dataset import Dataset
from benchmarks.datasets.photos import photo_set
from benchmarks.graph.digests import FileDigests
from methods.data.images import Category, ImageSet
from methods.errors import InputError

FOLDER = "flowers-102"
SOURCE = "https://www.robots.ox.ac.uk/~vgg/data/flowers/102/"
SCENES = (
    *("in a garden", "in a meadow", "in a forest", "in a vase", "in a pot", "by a pond"),
    *("in the rain", "at sunset", "in the shade", "by a wall", "under a blue sky", "at night"),
)


def load(root: Path, digests: FileDigests) -> Dataset:
    needed = ("jpg", "setid.mat", "imagelabels.mat")
    if missing := [name for name in needed if not (root / FOLDER / name).exists()]:
        raise InputError(
            f"{root / FOLDER} lacks {', '.join(missing)}. Point --data-root at the folder that "
            f"holds {FOLDER}/, or fill that from {SOURCE}"
        )

    from torchvision.datasets import Flowers102  # slow to import, so only once the files are there

    classes = [Category(name.rstrip("?"), "flower") for name in Flowers102.classes]

    def read(*splits: str) -> ImageSet:
        try:
            parts = [Flowers102(root, split, loader=Path) for split in splits]
        except RuntimeError as error:
            raise InputError(
                f"The .mat files in {root / FOLDER} are not the official ones. "
                f"Get them from {SOURCE}"
            ) from error
        paths, labels = zip(*(row for part in parts for row in part), strict=True)
        return photo_set(paths, labels, classes, digests)

    # As in the paper, the validation split is trained on.
    return Dataset(read("train", "val"), read("test"), SCENES)
