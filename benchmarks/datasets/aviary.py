"""The aviary as a dataset. Each image is drawn from its seed when it is needed."""

from pathlib import Path

from benchmarks.aviary.drawing import Bird
from benchmarks.aviary.species import HABITATS, SPECIES, scene
from benchmarks.datasets.dataset import Dataset
from benchmarks.graph.digests import FileDigests
from methods.data.images import Category, ImageSet
from methods.seeds import pick, random_for, stable_seed
from methods.text.prompts import photo_of

IMAGES_PER_SPECIES = 100
AT_HOME = 0.8
"""How often a land bird is on land, and a water bird on water, in every split."""


def draw_split(split: str, per_species: int = IMAGES_PER_SPECIES) -> ImageSet:
    """Splits of different names share no image, and follow the same distribution."""
    birds, labels, captions = [], [], []
    for label, species in enumerate(SPECIES):
        rng = random_for("aviary", split, label)
        away = [habitat for habitat in HABITATS if habitat not in species.home]
        for index in range(per_species):
            habitat = pick(rng, species.home if rng.random() < AT_HOME else away)
            birds.append(Bird(species.traits, habitat, stable_seed("aviary", split, label, index)))
            labels.append(label)
            # What a captioner would say. It names no trait: those must be learnt from pixels.
            captions.append(photo_of(species.name, scene(habitat)))
    classes = tuple(Category(species.name, "bird") for species in SPECIES)
    return ImageSet(tuple(birds), tuple(labels), tuple(captions), classes)


def load(root: Path, digests: FileDigests) -> Dataset:
    return Dataset(draw_split("train"), draw_split("test"), tuple(map(scene, HABITATS)))
