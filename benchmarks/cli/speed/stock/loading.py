"""Torchvision's transforms in torch's loader."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, RandomSampler
from torchvision.io import decode_image
from torchvision.transforms import v2

from benchmarks.cli.speed.stock.common import DEVICE

Row = tuple[str, int]
"""A file and its label."""
Batch = tuple[Tensor, Tensor]
MEAN, STD = 0.45, 0.225


class Photos(Dataset[tuple[Tensor, int]]):
    def __init__(self, rows: Sequence[Row], transform: Any) -> None:
        self.rows, self.transform = rows, transform

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        file, label = self.rows[index]
        return self.transform(file), label


def data_loader(photos: Photos, size: int, workers: int, **options: Any) -> Iterable[Batch]:
    """Its workers are forked, as ours are. By Python's default, each would import torch anew."""
    context = "fork" if workers else None
    return DataLoader(photos, size, num_workers=workers, multiprocessing_context=context, **options)


def open_rgb(file: str) -> Image.Image:
    with Image.open(file) as image:
        return image.convert("RGB")


class Loader:
    """The official way is Pillow, and floats from the loader.

    The other decodes and transforms tensors, as torchvision advises, and sends bytes to the device.
    """

    def __init__(
        self, size: int, augmentation: dict[str, Any], official: bool, workers: int
    ) -> None:
        self.official, self.workers = official, workers
        self.layout = torch.contiguous_format if official else torch.channels_last
        start: list[Any] = [open_rgb if official else lambda file: decode_image(file, "RGB")]
        end = [v2.ToImage()]
        if official:
            end += [v2.ToDtype(torch.float32, scale=True), v2.Normalize([MEAN] * 3, [STD] * 3)]
        random = [
            v2.RandomResizedCrop(size, (augmentation["min_crop_area"], 1)),
            v2.RandomHorizontalFlip(),
        ]
        if operations := augmentation["randaugment_ops"]:
            random.append(v2.RandAugment(operations, interpolation=v2.InterpolationMode.BILINEAR))
        self.random = v2.Compose([*start, *random, *end])
        self.plain = v2.Compose([*start, v2.Resize(size), v2.CenterCrop(size), *end])

    def training(self, rows: Sequence[Row], steps: int, size: int) -> Iterable[Batch]:
        """As they are before the device."""
        photos = Photos(rows, self.random)
        return self._batches(photos, size, RandomSampler(photos, num_samples=steps * size))

    def in_order(self, rows: Sequence[Row], is_augmented: bool) -> Iterator[Batch]:
        photos = Photos(rows, self.random if is_augmented else self.plain)
        return self.on_device(self._batches(photos, 64, None))

    def on_device(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for pixels, labels in batches:
            pixels = pixels.to(DEVICE, non_blocking=True, memory_format=self.layout)
            if not self.official:
                pixels = (pixels / (255 * STD)).sub_(MEAN / STD)
            yield pixels, labels.to(DEVICE)

    def _batches(self, photos: Photos, size: int, sampler: Any) -> Iterable[Batch]:
        return data_loader(photos, size, self.workers, sampler=sampler, pin_memory=DEVICE == "cuda")
