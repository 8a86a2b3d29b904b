"""The aviary as a dataset. Each image is drawn from its seed when it is needed."""

from pathlib import Path

from benchmarks.datasets.dataset import Dataset, DatasetEntry, TestSet
from benchmarks.datasets.published.birds import BIRD_GROUPS, BIRD_GROUPS_NOTE, bird_group
from benchmarks.datasets.published.layout import SMALL_TAIL
from benchmarks.engine.models import SHIPPED
from benchmarks.miniature.drawing import Bird
from benchmarks.miniature.species import HABITATS, SPECIES, WATER, scene
from methods.data.images import Category, ImageSet
from methods.seeds import pick, random_for, stable_seed
from methods.text.prompts import photo_of

IMAGES_PER_SPECIES = 100
VALIDATION_PER_SPECIES = 40
AT_HOME = 0.8
"""How often a land bird is on land, and a water bird on water, in every split but the OOD test."""


def draw_split(split: str, per_species: int = IMAGES_PER_SPECIES, moved: bool = False) -> ImageSet:
    """Splits of different names share no image. If `moved`, every other bird is away from home."""
    birds, labels, captions = [], [], []
    for label, species in enumerate(SPECIES):
        rng = random_for("aviary", split, label)
        away = [habitat for habitat in HABITATS if habitat not in species.home]
        for index in range(per_species):
            at_home = index % 2 == 0 if moved else rng.random() < AT_HOME
            habitat = pick(rng, species.home if at_home else away)
            birds.append(Bird(species.traits, habitat, stable_seed("aviary", split, label, index)))
            labels.append(label)
            # What a captioner would say. It names no trait: those must be learnt from pixels.
            captions.append(photo_of(species.name, scene(habitat)))
    # The miniature's vocabulary has no "an".
    classes = tuple(Category(species.name, "bird", article="a") for species in SPECIES)
    return ImageSet(tuple(birds), tuple(labels), tuple(captions), classes)


def _shifted(split: str, per_species: int) -> TestSet:
    birds = draw_split(split, per_species, moved=True)
    groups = []
    for bird, label in zip(birds.pictures, birds.labels, strict=True):
        assert isinstance(bird, Bird)
        groups.append(bird_group(SPECIES[label].home == WATER, bird.habitat in WATER))
    return TestSet(birds, tuple(groups))


def load(root: Path | None = None) -> Dataset:
    """It has no files, so the data `root` plays no part."""
    return Dataset(
        train=draw_split("train"),
        test=draw_split("test"),
        scenes=tuple(map(scene, HABITATS)),
        shifted=_shifted("shifted", IMAGES_PER_SPECIES),
        validation=TestSet(draw_split("validation", VALIDATION_PER_SPECIES)),
        shifted_validation=_shifted("shifted validation", VALIDATION_PER_SPECIES),
        draw_more=draw_split,
        judge=SHIPPED / "aviary-judge",
    )


AVIARY = DatasetEntry(
    name="aviary",
    title="Aviary",
    summary="30 species of drawn birds at 32 px; needs no files",
    load=load,
    profile="mini",
    longtail=SMALL_TAIL | {"imbalance": 0.025},
    sizes=(3000, 30),
    groups=BIRD_GROUPS,
    groups_note=BIRD_GROUPS_NOTE,
)
