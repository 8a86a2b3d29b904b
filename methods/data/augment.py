"""The random augmentation under which classifiers and embedders train.

It is torchvision's crop, flip and RandAugment, but each image has a seed of its own. So images can
be prepared in any order, in any process, and ahead of time.
"""

import math
from collections.abc import Callable, Sequence
from random import Random

import numpy as np
import torch
from PIL import Image, ImageEnhance, ImageOps
from torch import Tensor
from torch.nn.functional import interpolate

from methods.data.images import Picture, load
from methods.data.loaders import stacked
from methods.data.pixels import from_bytes
from methods.settings import Augmentation

Policy = Callable[[Image.Image, Random], Image.Image]
SMOOTH = Image.Resampling.BILINEAR
MOST_SHIFT = 150 / 331
"""The share of its side by which RandAugment may move an image."""
WIDEST = 4 / 3
LARGE = 100 * 100
"""From this many pixels on, torch's resize and OpenCV's warp repay their overhead over Pillow's."""


def _affine(image: Image.Image, *matrix: float) -> Image.Image:
    """`matrix` has two rows of three, which lead from a point of the result to one of `image`."""
    if image.width * image.height < LARGE:
        return image.transform(image.size, Image.Transform.AFFINE, matrix, SMOOTH)
    import cv2  # It is slow to import, and small images do without it.

    # For Pillow the first pixel's centre is at one half, and for OpenCV at zero.
    rows = np.reshape(matrix, (2, 3)).astype(float)
    rows[:, 2] += (rows[:, :2].sum(1) - 1) / 2
    cv2.setNumThreads(0)  # Each image has a thread or a process already.
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return Image.fromarray(cv2.warpAffine(np.asarray(image), rows, image.size, flags=flags))


def _rotated(image: Image.Image, degrees: float) -> Image.Image:
    """Anticlockwise, about the centre."""
    angle, x, y = -math.radians(degrees), image.width / 2, image.height / 2
    cos, sin = math.cos(angle), math.sin(angle)
    return _affine(image, cos, sin, x - cos * x - sin * y, -sin, cos, y + sin * x - cos * y)


def _shifted(image: Image.Image, across: float, down: float) -> Image.Image:
    """By those shares of `MOST_SHIFT`. Whole pixels need no interpolation, so a crop does it."""
    left, top = -int(MOST_SHIFT * image.width * across), -int(MOST_SHIFT * image.height * down)
    return image.crop((left, top, left + image.width, top + image.height))


OPERATIONS: dict[str, Callable[[Image.Image, float], Image.Image]] = {
    "Identity": lambda image, level: image,
    "ShearX": lambda image, level: _affine(image, 1, 0.3 * level, 0, 0, 1, 0),
    "ShearY": lambda image, level: _affine(image, 1, 0, 0, 0.3 * level, 1, 0),
    "TranslateX": lambda image, level: _shifted(image, level, 0),
    "TranslateY": lambda image, level: _shifted(image, 0, level),
    "Rotate": lambda image, level: _rotated(image, 30 * level),
    "Brightness": lambda image, level: ImageEnhance.Brightness(image).enhance(1 + 0.9 * level),
    "Color": lambda image, level: ImageEnhance.Color(image).enhance(1 + 0.9 * level),
    "Contrast": lambda image, level: ImageEnhance.Contrast(image).enhance(1 + 0.9 * level),
    "Sharpness": lambda image, level: ImageEnhance.Sharpness(image).enhance(1 + 0.9 * level),
    "Posterize": lambda image, level: ImageOps.posterize(image, 8 - round(4 * abs(level))),
    "Solarize": lambda image, level: ImageOps.solarize(image, math.ceil(255 - 255 * abs(level))),
    "AutoContrast": lambda image, level: ImageOps.autocontrast(image),
    "Equalize": lambda image, level: ImageOps.equalize(image),
}
"""RandAugment's, each at a level from -1 to 1."""


def crop_box(width: int, height: int, min_area: float, rng: Random) -> tuple[int, int, int, int]:
    for _ in range(10):
        area, ratio = width * height * rng.uniform(min_area, 1), WIDEST ** rng.uniform(-1, 1)
        across, down = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
        if 0 < across <= width and 0 < down <= height:
            left, top = rng.randint(0, width - across), rng.randint(0, height - down)
            break
    else:
        across, down = min(width, round(height * WIDEST)), min(height, round(width * WIDEST))
        left, top = (width - across) // 2, (height - down) // 2
    return left, top, left + across, top + down


def _resized(crop: np.ndarray, size: int) -> Image.Image:
    if crop.shape[0] * crop.shape[1] < LARGE:
        return Image.fromarray(crop).resize((size, size), SMOOTH)
    # Only a whole channels-last batch gives a result that Pillow can take without reordering.
    planes = torch.from_numpy(np.ascontiguousarray(crop))[None].permute(0, 3, 1, 2)
    small = interpolate(planes, (size, size), mode="bilinear", antialias=True)
    return Image.fromarray(small[0].permute(1, 2, 0).numpy())


class Augment:
    """Makes squares of `size` pixels. A `policy` takes the place of RandAugment."""

    def __init__(self, settings: Augmentation, size: int, policy: Policy | None = None) -> None:
        self.settings, self.size, self.policy = settings, size, policy or self._rand_augment

    def __call__(self, pictures: Sequence[Picture], seed: int) -> Tensor:
        """The pictures take consecutive seeds. For many batches, `AugmentedImages` is faster."""

        def one(number: int) -> np.ndarray:
            return self.one(np.array(load(pictures[number], self.size)), seed + number)

        return from_bytes(stacked(one, range(len(pictures))))

    def one(self, source: np.ndarray, seed: int) -> np.ndarray:
        """Both arrays are bytes of the shape [height, width, 3]."""
        rng, (height, width, _) = Random(seed), source.shape
        left, top, right, bottom = crop_box(width, height, self.settings.min_crop_area, rng)
        image = _resized(source[top:bottom, left:right], self.size)
        if rng.random() < 0.5:
            image = ImageOps.mirror(image)
        return np.asarray(self.policy(image, rng))

    def _rand_augment(self, image: Image.Image, rng: Random) -> Image.Image:
        magnitude = self.settings.randaugment_magnitude
        for operation in rng.choices(list(OPERATIONS.values()), k=self.settings.randaugment_ops):
            image = operation(image, rng.choice((-1, 1)) * magnitude / 30)
        return image
