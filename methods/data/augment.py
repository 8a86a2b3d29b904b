"""The random augmentation under which classifiers and embedders train.

It is torchvision's crop, flip and RandAugment, but each image has a seed of its own. So threads can
prepare images in any order, and ahead of time.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from random import Random

import torch
from PIL import Image, ImageEnhance, ImageOps
from torch import Tensor

from methods import hardware
from methods.data.images import Picture, load
from methods.data.pixels import to_pixels
from methods.seeds import stable_seed
from methods.settings import Augmentation

Policy = Callable[[Image.Image, Random], Image.Image]
SMOOTH = Image.Resampling.BILINEAR
MOST_SHIFT = 150 / 331
"""The share of its side by which RandAugment may move an image."""
WIDEST = 4 / 3
MOST_THREADS = 8
"""More only queue for the interpreter's lock, which some of Pillow's operations hold."""


def _affine(image: Image.Image, *matrix: float) -> Image.Image:
    return image.transform(image.size, Image.Transform.AFFINE, matrix, SMOOTH)


OPERATIONS: dict[str, Callable[[Image.Image, float], Image.Image]] = {
    "Identity": lambda image, level: image,
    "ShearX": lambda image, level: _affine(image, 1, 0.3 * level, 0, 0, 1, 0),
    "ShearY": lambda image, level: _affine(image, 1, 0, 0, 0.3 * level, 1, 0),
    "TranslateX": lambda im, level: _affine(im, 1, 0, -int(MOST_SHIFT * im.width * level), 0, 1, 0),
    "TranslateY": lambda im, level: _affine(
        im, 1, 0, 0, 0, 1, -int(MOST_SHIFT * im.height * level)
    ),
    "Rotate": lambda image, level: image.rotate(30 * level, SMOOTH),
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


def augmented(
    settings: Augmentation, size: int, picture: Picture, seed: int, policy: Policy | None = None
) -> Image.Image:
    """A `policy` takes the place of RandAugment."""
    image, rng = load(picture, size), Random(seed)
    image = image.crop(crop_box(*image.size, settings.min_crop_area, rng))
    image = image.resize((size, size), SMOOTH)
    if rng.random() < 0.5:
        image = ImageOps.mirror(image)
    if policy:
        return policy(image, rng)
    for operation in rng.choices(list(OPERATIONS.values()), k=settings.randaugment_ops):
        image = operation(image, rng.choice((-1, 1)) * settings.randaugment_magnitude / 30)
    return image


class Augment:
    def __init__(self, settings: Augmentation, size: int, policy: Policy | None = None) -> None:
        self.settings, self.one = settings, partial(augmented, settings, size, policy=policy)
        self.threads = min(torch.get_num_threads(), MOST_THREADS)
        self.pool = ThreadPoolExecutor(self.threads)

    def __call__(self, pictures: Sequence[Picture], seed: int) -> Tensor:
        return to_pixels(list(self._begin(pictures, range(seed, seed + len(pictures)))))

    def batches(
        self, name: str, seed: int, pictures_at: Callable[[int, slice], Sequence[Picture]]
    ) -> Callable[[int, slice], Tensor]:
        """The pixels of a step's rows. Beside a GPU, the next step's are begun at once."""
        ahead: dict[tuple[int, int, int], Iterable[Image.Image]] = {}

        def begin(step: int, rows: slice) -> Iterable[Image.Image]:
            first = stable_seed(seed, name, "augment", step)
            return self._begin(
                pictures_at(step, rows), range(first + rows.start, first + rows.stop)
            )

        def pixels_at(step: int, rows: slice) -> Tensor:
            images = ahead.pop((step, rows.start, rows.stop), None) or begin(step, rows)
            if hardware.device().type == "cuda":
                ahead[step + 1, rows.start, rows.stop] = begin(step + 1, rows)
            return to_pixels(list(images))

        return pixels_at

    def _begin(self, pictures: Sequence[Picture], seeds: range) -> Iterable[Image.Image]:
        alone = self.threads == 1 and hardware.device().type == "cpu"
        return map(self.one, pictures, seeds) if alone else self.pool.map(self.one, pictures, seeds)
