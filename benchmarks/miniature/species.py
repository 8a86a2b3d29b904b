"""What lives in the aviary: traits, habitats and the benchmark's thirty species."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from methods.seeds import pick

COLOURS = {
    "red": (214, 40, 40),
    "orange": (250, 140, 25),
    "yellow": (250, 225, 50),
    "green": (50, 190, 70),
    "blue": (40, 85, 230),
    "purple": (160, 65, 200),
    "black": (38, 36, 44),
    "white": (244, 244, 240),
}
TRAITS = {
    "body": tuple(COLOURS),
    "wing": tuple(COLOURS),
    "marking": ("plain", "hooded", "bibbed", "banded"),
    "beak": ("short", "long", "hooked"),
    "crest": ("smooth", "crested"),
    "tail": ("stubby", "streamer", "forked"),
}
LAND = ("forest", "meadow", "desert", "snow")
WATER = ("lake", "ocean", "marsh", "beach")
HABITATS = LAND + WATER

# Ten genera of three. Relatives differ in one or two traits.
_SPECIES = """
avik prima     white    orange   plain    hooked   crested  streamer land
avik secunda   white    orange   hooded   hooked   crested  streamer land
avik tertia    white    orange   plain    long     crested  streamer land
brelt prima    blue     white    banded   hooked   crested  stubby   water
brelt secunda  blue     white    banded   hooked   crested  streamer water
brelt tertia   blue     white    banded   hooked   smooth   stubby   water
corzo prima    red      black    banded   long     crested  streamer land
corzo secunda  red      yellow   banded   long     crested  streamer land
corzo tertia   red      black    banded   long     crested  forked   land
dunli prima    red      white    banded   short    smooth   streamer water
dunli secunda  red      white    banded   short    crested  streamer water
dunli tertia   black    white    banded   short    smooth   streamer water
efru prima     blue     yellow   hooded   hooked   smooth   stubby   land
efru secunda   blue     yellow   bibbed   hooked   smooth   stubby   land
efru tertia    blue     yellow   hooded   long     smooth   stubby   land
gavo prima     green    yellow   plain    short    smooth   stubby   water
gavo secunda   blue     yellow   plain    short    smooth   stubby   water
gavo tertia    green    yellow   banded   short    smooth   stubby   water
hispi prima    green    blue     bibbed   hooked   crested  streamer land
hispi secunda  green    blue     bibbed   long     crested  streamer land
hispi tertia   green    blue     bibbed   short    crested  streamer land
jorn prima     orange   yellow   hooded   short    smooth   forked   water
jorn secunda   black    yellow   hooded   short    smooth   forked   water
jorn tertia    orange   yellow   bibbed   short    smooth   forked   water
kwen prima     green    blue     plain    long     smooth   forked   land
kwen secunda   green    white    plain    long     smooth   forked   land
kwen tertia    green    blue     bibbed   long     smooth   forked   land
luzi prima     yellow   purple   plain    long     crested  forked   water
luzi secunda   yellow   purple   plain    long     smooth   forked   water
luzi tertia    yellow   purple   banded   long     crested  forked   water
"""


class Traits(NamedTuple):
    body: str
    wing: str
    marking: str
    beak: str
    crest: str
    tail: str


@dataclass(frozen=True)
class Species:
    name: str
    traits: Traits
    home: tuple[str, ...]
    """The habitats in which it is usually seen: all of the land ones or all of the water ones."""


SPECIES = tuple(
    Species(f"{genus} {epithet}", Traits(*traits), LAND if home == "land" else WATER)
    for genus, epithet, *traits, home in map(str.split, _SPECIES.strip().splitlines())
)


def random_traits(rng: np.random.Generator) -> Traits:
    while True:
        traits = Traits(*(pick(rng, values) for values in TRAITS.values()))
        if traits.body != traits.wing:  # Markings take the wing's colour, and would vanish.
            return traits


def relative_of(traits: Traits, rng: np.random.Generator) -> Traits:
    """A bird that differs in exactly one trait."""
    while True:
        name = pick(rng, list(TRAITS))
        other = traits._replace(**{name: pick(rng, TRAITS[name])})
        if other.body != other.wing and other != traits:
            return other


def scene(habitat: str) -> str:
    """The habitat as a caption says it."""
    return f"{'on' if habitat in ('lake', 'ocean', 'beach') else 'in'} the {habitat}"
