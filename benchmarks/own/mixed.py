"""Real and synthetic images as one torch dataset."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch.utils.data import Dataset

from benchmarks.datasets.custom.folder import class_folders
from benchmarks.datasets.outside_pool import read_manifest
from methods.data.images import ImageFile
from methods.errors import InputError


class MixedDataset(Dataset[tuple[Any, int]]):
    """Pairs of image and label. It is as long as the real set, so a pool buys no extra steps.

    Each time that an item is read, it is replaced with probability `synthetic_fraction` (P) by a
    uniform draw from the synthetic images. The draws follow torch's seed, in loader workers too.
    """

    def __init__(
        self,
        real: str | os.PathLike[str],
        synthetic: str | os.PathLike[str],
        synthetic_fraction: float = 0.5,
        transform: Callable[[Image.Image], Any] | None = None,
    ) -> None:
        if not 0 <= synthetic_fraction <= 1:
            raise InputError(
                f"synthetic_fraction is a share from 0 to 1, not {synthetic_fraction}."
            )
        read_manifest(Path(synthetic).expanduser())  # refuses a newer format
        own, made = (class_folders(Path(folder).expanduser()) for folder in (real, synthetic))
        if strangers := sorted(made.keys() - own.keys()):
            raise InputError(f"{synthetic} has a class that {real} lacks: '{strangers[0]}'.")
        self.classes = list(own)
        self.real, self.synthetic = (
            [(path, label) for label, name in enumerate(own) for path in found.get(name, [])]
            for found in (own, made)
        )
        self.synthetic_fraction, self.transform = synthetic_fraction, transform

    def __len__(self) -> int:
        return len(self.real)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        path, label = self.real[index]
        if torch.rand(()) < self.synthetic_fraction:
            path, label = self.synthetic[int(torch.randint(len(self.synthetic), ()))]
        image = ImageFile(path, "").open()
        return self.transform(image) if self.transform else image, label
