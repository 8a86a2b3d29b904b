"""Where each dataset's files lie under the data root, and who publishes them."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from methods.errors import InputError


@dataclass(frozen=True)
class Layout:
    folders: tuple[str, ...]
    """The names that its folder goes by."""
    needs: tuple[str, ...]
    """Files and folders in it. Of those joined by " or ", one is enough."""
    source: str
    download: str | None = None
    """The dataset's name, if `data NAME --download` fetches these."""
    any_name: bool = False
    """Whether the data root itself may be its folder, whatever that is called."""

    def places(self, root: Path) -> Iterator[Path]:
        yield from (root / name for name in self.folders)
        if self.any_name or root.name in self.folders:
            yield root

    def lacking(self, folder: Path) -> list[str]:
        return [need for need in self.needs if not first_of(folder, *need.split(" or ")).exists()]

    def find(self, root: Path) -> Path:
        folder = min(self.places(root), key=lambda place: len(self.lacking(place)))
        if lacking := self.lacking(folder):
            remedy = f"get them from {self.source}"
            if self.download:
                command = ["data", self.download, "--download", "--data-root", str(root)]
                remedy += f", as `{shlex.join(command)}` does"
            raise InputError(
                f"{folder} lacks {'; '.join(lacking)}. Point --data-root at the folder that holds "
                f"{self.folders[0]}/, or {remedy}"
            )
        return folder


def first_of(folder: Path, *names: str) -> Path:
    """The first that exists, or else the first."""
    return next((folder / name for name in names if (folder / name).exists()), folder / names[0])


CUB = Layout(
    ("CUB_200_2011", "CUB_200_2011/CUB_200_2011"),
    ("images.txt", "classes.txt", "image_class_labels.txt", "train_test_split.txt"),
    "https://www.vision.caltech.edu/datasets/cub_200_2011/",
    any_name=True,
)
WATERBIRDS = Layout(
    ("waterbird_complete95_forest2water2", "waterbirds_v1.0", "waterbirds"),
    ("metadata.csv",),
    "https://github.com/kohpangwei/group_DRO",
)
AIRCRAFT = Layout(
    ("fgvc-aircraft-2013b", "fgvc-aircraft/fgvc-aircraft-2013b"),
    ("data/variants.txt", *(f"data/images_variant_{s}.txt" for s in ("train", "val", "test"))),
    "https://www.robots.ox.ac.uk/~vgg/data/fgvc-aircraft/",
    download="aircraft",
)
FLOWERS = Layout(
    ("flowers-102",),
    ("jpg", "setid.mat", "imagelabels.mat"),
    "https://www.robots.ox.ac.uk/~vgg/data/flowers/102/",
    download="flowers102",
)
CARS = Layout(
    ("stanford_cars", "stanford-cars/stanford_cars"),
    ("devkit/cars_meta.mat", "devkit/cars_train_annos.mat", "cars_test_annos_withlabels.mat"),
    "the links in https://github.com/pytorch/vision/issues/7545, since its makers' page is gone. "
    "A copy in class folders or on Hugging Face can be given to --dataset as it is",
)
DOGS = Layout(
    ("stanford-dogs", "stanford_dogs", "StanfordDogs"),
    ("train_list.mat", "test_list.mat"),
    "http://vision.stanford.edu/aditya86/ImageNetDogs/ (images.tar and lists.tar)",
    any_name=True,
)
FOOD = Layout(
    ("food-101", "food-101/food-101"),
    ("images", "meta/train.json", "meta/test.json"),
    "https://data.vision.ee.ethz.ch/cvl/datasets_extra/food-101/",
    download="food101",
)
IMAGENET = Layout(
    ("imagenet", "ImageNet", "ILSVRC2012", "ILSVRC/Data/CLS-LOC"),
    ("train/n01440764", "val"),
    "https://www.image-net.org/download.php, after signing in. Put its train, val and devkit "
    "archives in imagenet/, and `data imagenet --download` unpacks them",
    any_name=True,
)
_LONG_TAIL_LISTS = "https://github.com/zhmiao/OpenLongTailRecognition-OLTR"
IMAGENET_LT = Layout(
    ("imagenet-lt", "ImageNet_LT", *IMAGENET.folders),
    ("ImageNet_LT_train.txt", "ImageNet_LT_test.txt"),
    _LONG_TAIL_LISTS,
    any_name=True,
)
INATURALIST = Layout(
    ("inaturalist-2018", "inaturalist2018", "inat2018", "iNaturalist18"),
    (
        "categories.json",
        *(f"{split}2018.json or iNaturalist18_{split}.txt" for split in ("train", "val")),
    ),
    "https://github.com/visipedia/inat_comp/tree/master/2018",
    any_name=True,
)
PLACES = Layout(
    ("places365", "places", "Places365"),
    ("categories_places365.txt", "places365_train_standard.txt", "places365_val.txt"),
    "http://places2.csail.mit.edu/download.html",
    download="places365",
    any_name=True,
)
PLACES_LT = Layout(
    (*PLACES.folders, "places365_standard"),
    tuple(
        " or ".join(
            f"{where}Places_LT_{split}.txt" for where in ("", "Places_LT_v2/", "Places_LT/")
        )
        for split in ("train", "test")
    ),
    _LONG_TAIL_LISTS,
    any_name=True,
)
