"""The birds and captions that the miniatures learn from. No benchmark species is among them."""

import itertools
import string
from functools import cache

import numpy as np

from benchmarks.miniature.drawing import Bird
from benchmarks.miniature.species import (
    HABITATS,
    SPECIES,
    Traits,
    random_traits,
    relative_of,
    scene,
)
from methods.seeds import pick, random_for, stable_seed

FLOCK = 4
"""Consecutive birds are relatives in one habitat: hard negatives for contrastive training."""

_RESERVED = frozenset(species.traits for species in SPECIES)
_PICTURES = (
    *("photo", "cropped photo", "close-up photo", "good photo", "dark photo", "bright photo"),
    *("rendering", "rendition"),
)
_ARTICLES = ("a", "a", "a", "the", "the", "my", "one")
_FILLERS = ("clean", "dirty", "cool", "nice", "small", "large", "weird")


@cache
def known_names() -> dict[Traits, str]:
    """Species that the base knows by one word, as SDXL knows "cardinal".

    Without them no single token would stand for a whole bird, which would handicap textual
    inversion.
    """
    rng = random_for("corpus", "names")
    syllables = ("ba", "mo", "ni", "su", "ro", "fe")
    names: dict[Traits, str] = {}
    for parts in itertools.product(syllables, repeat=3):
        while (traits := random_traits(rng)) in _RESERVED or traits in names:
            pass
        names[traits] = "".join(parts)
    return names


def flock(index: int) -> list[Bird]:
    rng = random_for("corpus", "flock", index)
    habitat = pick(rng, HABITATS)
    while True:
        first = pick(rng, list(known_names())) if rng.random() < 0.7 else random_traits(rng)
        family = [first, *(relative_of(first, rng) for _ in range(FLOCK - 1))]
        if _RESERVED.isdisjoint(family) and len(set(family)) == FLOCK:
            return [Bird(t, habitat, stable_seed("corpus", index, *t)) for t in family]


def birds(start: int, count: int) -> list[Bird]:
    """Birds `start` to `start + count` of an endless corpus."""
    flocks = range(start // FLOCK, (start + count - 1) // FLOCK + 1)
    return [bird for index in flocks for bird in flock(index)][start % FLOCK :][:count]


def describe(traits: Traits, rng: np.random.Generator, detail: float = 1.0) -> str:
    """A noun phrase that names each trait with probability `detail`, in a random order."""

    def some(phrases: list[str]) -> list[str]:
        return [phrases[i] for i in rng.permutation(len(phrases)) if rng.random() < detail]

    adjectives = some([traits.body, traits.marking, traits.crest])
    parts = some([f"{traits.wing} wings", f"{traits.beak} beak", f"{traits.tail} tail"])
    return " ".join([*adjectives, "bird", *(["with", ", ".join(parts)] if parts else [])])


def caption(bird: Bird, rng: np.random.Generator, unknown_names: bool = True) -> str:
    """A caption that may leave things out, and is never wrong."""
    name, roll = known_names().get(bird.traits), rng.random()
    if name and roll < 0.8:
        subject = name
    elif roll > 0.94 and unknown_names:
        # A word never seen before means "some bird", as a rare species' name does to SDXL.
        letters = string.ascii_lowercase
        words = ("".join(pick(rng, letters) for _ in range(rng.integers(4, 8))) for _ in range(2))
        subject = " ".join(words)
    else:
        subject = describe(bird.traits, rng, pick(rng, (1, 1, 1, 1, 1, 0.6, 0.6, 0)))
    # The order of these draws is that with which the shipped miniatures were trained.
    picture = pick(rng, _PICTURES) if rng.random() < 0.3 else "photo"

    def maybe(text: str, chance: float) -> str:
        return text if rng.random() < chance else ""

    before = [maybe(f"a {picture} of", 0.5), pick(rng, _ARTICLES), maybe(pick(rng, _FILLERS), 0.1)]
    return " ".join(filter(None, [*before, subject, maybe(scene(bird.habitat), 0.85)]))
