"""TrivialAugment (Müller and Hutter, 2021): one operation for each image, at any strength."""

from collections.abc import Callable
from random import Random

from PIL import Image, ImageOps

from baselines.trivial_augment_settings import TrivialAugmentSettings
from methods.contracts import TrainingRule
from methods.data.augment import MOST_SHIFT, OPERATIONS

BINS = 31
Operation = Callable[[Image.Image, float], Image.Image]


def _widened(name: str, factor: float) -> Operation:
    return lambda image, level: OPERATIONS[name](image, factor * level)


def _translation(name: str) -> Operation:
    """By up to 32 pixels, whatever the image's size. The half pixel survives rounding."""
    return lambda image, level: OPERATIONS[name](
        image, (int(32 * level) + (0.5 if level > 0 else -0.5)) / (MOST_SHIFT * image.width)
    )


WIDE: dict[str, Operation] = {
    **OPERATIONS,
    **{name: _widened(name, 0.99 / 0.3) for name in ("ShearX", "ShearY")},
    **{name: _translation(name) for name in ("TranslateX", "TranslateY")},
    "Rotate": _widened("Rotate", 135 / 30),
    **{
        name: _widened(name, 0.99 / 0.9)
        for name in ("Brightness", "Color", "Contrast", "Sharpness")
    },
    "Posterize": lambda image, level: ImageOps.posterize(image, 8 - round(6 * abs(level))),
}
"""RandAugment's operations over the ranges of torchvision's `TrivialAugmentWide`.

That class draws from torch's one generator, so threads could not give each image its own seed.
"""


class TrivialAugment(TrainingRule[TrivialAugmentSettings]):
    def augment(self, image: Image.Image, rng: Random) -> Image.Image:
        level = rng.choice((-1, 1)) * rng.randrange(BINS) / (BINS - 1)
        return rng.choice(list(WIDE.values()))(image, self.settings.reach * level)
