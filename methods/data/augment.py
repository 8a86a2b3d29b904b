"""The random augmentation under which classifiers and embedders train."""

from collections.abc import Callable, Sequence

from torch import Tensor
from torchvision import transforms

from methods.data.images import Picture, load
from methods.data.pixels import to_pixels
from methods.settings import Augmentation


def augmenter(settings: Augmentation, size: int) -> Callable[[Sequence[Picture]], Tensor]:
    """Draws on torch's global generator, which the training loop seeds at each step."""
    smooth = transforms.InterpolationMode.BILINEAR
    steps = [
        transforms.RandomResizedCrop(size, (settings.min_crop_area, 1), interpolation=smooth),
        transforms.RandomHorizontalFlip(),
    ]
    if settings.randaugment_ops:
        ops, magnitude = settings.randaugment_ops, settings.randaugment_magnitude
        steps.append(transforms.RandAugment(ops, magnitude, interpolation=smooth))
    transform = transforms.Compose(steps)
    return lambda pictures: to_pixels([transform(load(picture, size)) for picture in pictures])
