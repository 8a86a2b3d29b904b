"""The built-in scene bank, for datasets that bring no scenes of their own."""

import re
from collections.abc import Iterable
from typing import Literal

Setting = Literal["outdoor", "indoor", "anywhere"]

SCENES = (
    *("in a garden", "in a meadow", "in a forest", "in a park", "in a field", "in the desert"),
    *("on a beach", "by a lake", "by a river", "in the mountains", "on a farm", "on a street"),
    *("in a courtyard", "on a terrace", "in a bright room", "by a window", "by a brick wall"),
    *("on grass", "on sand", "on gravel", "on a wooden surface", "among fallen leaves"),
    *("in the rain", "in the snow", "in the fog", "under a blue sky", "under a cloudy sky"),
    *("at sunrise", "at sunset", "at night", "in the shade", "in harsh sunlight"),
    *("against a plain background", "against a dark background", "with a blurred background"),
    *("seen from above", "seen from the side", "seen from a distance", "in close-up"),
    "lit from behind",
)
ANYWHERE = (
    *("against a plain background", "against a dark background", "against a white background"),
    *("against a colourful background", "with a blurred background", "with a cluttered background"),
    *("seen from above", "seen from the side", "seen from the front", "seen at an angle"),
    *("seen from a distance", "in close-up", "partly hidden", "lit from behind", "in daylight"),
    *("in dim light", "in warm light", "in bright light", "in soft light", "taken with a flash"),
)
INDOOR = (
    *("on a table", "on a shelf", "on a desk", "on a kitchen counter", "on a wooden surface"),
    *("on a tablecloth", "on a tiled floor", "on a carpet", "in a kitchen", "in a living room"),
    *("in an office", "in a shop", "in a workshop", "in a storeroom", "in a bright room"),
    *("by a window", "under a lamp", "under fluorescent light", "among other objects"),
    *ANYWHERE,
)
BANKS: dict[Setting, tuple[str, ...]] = {"outdoor": SCENES, "indoor": INDOOR, "anywhere": ANYWHERE}
FOUND: dict[Setting, str] = {
    "outdoor": "animal mammal bird dog cat horse cow sheep pet wildlife reptile snake frog insect "
    "butterfly bee beetle plant flower tree weed crop mushroom car truck vehicle bicycle "
    "motorcycle aircraft building sign statue",
    "indoor": "food dish meal fruit vegetable drink bottle can carton package packaging product "
    "grocery groceries furniture chair lamp appliance tool toy game book clothing garment shoe "
    "bag watch jewellery jewelry phone device part component utensil cup mug coin pill instrument",
}
"""Where the things that a meta-class may name are usually photographed."""


def setting_for(meta_classes: Iterable[str]) -> Setting:
    """Unless all the meta-classes belong in one setting, the scenes that suit anything."""
    nouns = {re.split(r"[\s_-]+", meta.strip().lower())[-1] for meta in meta_classes}
    for setting, things in FOUND.items():
        if all({noun, noun.removesuffix("s")} & {*things.split()} for noun in nouns):
            return setting
    return "anywhere"
