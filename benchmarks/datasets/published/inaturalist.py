"""iNaturalist 2018 (Van Horn et al., 2018)."""

import json
from collections.abc import Iterable
from pathlib import Path

from benchmarks.datasets.dataset import Dataset, DatasetEntry, photo_set
from benchmarks.datasets.published.layout import UNCUT_TAIL, Layout, labelled
from methods.data.images import Category
from methods.errors import read_text

KINDS = {
    **{"Plantae": "plant", "Insecta": "insect", "Aves": "bird", "Actinopterygii": "fish"},
    **{"Fungi": "fungus", "Reptilia": "reptile", "Mollusca": "mollusc", "Mammalia": "mammal"},
    **{"Animalia": "animal", "Amphibia": "amphibian", "Arachnida": "arachnid"},
}


def _index(folder: Path, split: str) -> Iterable[tuple[str, int]]:
    if not (official := folder / f"{split}2018.json").is_file():
        return sorted(labelled(folder / f"iNaturalist18_{split}.txt"))
    index = json.loads(read_text(official))
    labels = {row["image_id"]: row["category_id"] for row in index["annotations"]}
    # Sorted, so that a seed draws the same images from either kind of index.
    return sorted((row["file_name"], labels[row["id"]]) for row in index["images"])


def load(folder: Path) -> Dataset:
    # The names inside the official indexes are obfuscated.
    species = {row["id"]: row for row in json.loads(read_text(folder / "categories.json"))}
    classes = [
        Category(row["name"], KINDS.get(row["supercategory"], "organism"), code=str(row["id"]))
        for row in (species[label] for label in range(len(species)))
    ]
    train, test = (
        photo_set(((folder / name, label) for name, label in _index(folder, split)), classes)
        for split in ("train", "val")
    )
    note = "Tested on the official validation split, since the test labels are not public."
    return Dataset(train, test, notes=(note,))


INATURALIST_FILES = Layout(
    ("inaturalist-2018", "inaturalist2018", "inat2018", "iNaturalist18"),
    (
        "categories.json",
        *(f"{split}2018.json or iNaturalist18_{split}.txt" for split in ("train", "val")),
    ),
    "https://github.com/visipedia/inat_comp/tree/master/2018",
    any_name=True,
)
INATURALIST = DatasetEntry(
    "inat2018", "iNaturalist 2018", load, (INATURALIST_FILES,), UNCUT_TAIL, sizes=(437_513, 8142)
)
