"""Real and synthetic images as one torch dataset."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import Dataset

from benchmarks.datasets.custom.folder import class_folders
from benchmarks.datasets.outside_pool import manifest_rows
from benchmarks.files import file_name
from methods.data.images import ImageFile
from methods.errors import InputError


class MixedDataset(Dataset[tuple[Any, int | Tensor]]):
    """Pairs of image and label. It is as long as the real set, so a pool buys no extra steps.

    `real` has a folder for each class, `synthetic` is what `augment` wrote, and `transform` is
    applied to each Pillow image.

    Each time that an item is read, it is replaced with probability `synthetic_fraction` (P) by a
    uniform draw from the synthetic images. The draws follow torch's seed, in loader workers too.

    A label is an index into `classes`. If some synthetic images mix two classes, as Diff-Mix's
    do, every label is a vector of probabilities instead, which `cross_entropy` takes as well.
    `soft_labels=True` gives vectors for any pool, and `False` the index of the target class.
    """

    def __init__(
        self,
        real: str | os.PathLike[str],
        synthetic: str | os.PathLike[str],
        synthetic_fraction: float = 0.5,
        transform: Callable[[Image.Image], Any] | None = None,
        *,
        soft_labels: bool | None = None,
    ) -> None:
        if not 0 <= synthetic_fraction <= 1:
            raise InputError(
                f"synthetic_fraction is a share from 0 to 1, not {synthetic_fraction}."
            )
        mixed = [row for row in manifest_rows(Path(synthetic).expanduser()) if row.weight < 1]
        taken, made = (class_folders(Path(folder).expanduser()) for folder in (real, synthetic))
        self.classes = list(taken)
        labels = {
            spelling: label
            for label, name in enumerate(taken)
            for spelling in (name, file_name(name, 255))
        }

        def label_of(name: str) -> int:
            if name not in labels:
                raise InputError(f"{synthetic} has a class that {real} lacks: '{name}'.")
            return labels[name]

        self.real, self.synthetic = (
            [(path, label_of(name)) for name, paths in found.items() for path in paths]
            for found in (taken, made)
        )
        files = {path for path, _ in self.synthetic}
        self._shares = {row.file: (row.weight, label_of(str(row.other))) for row in mixed}
        """For each mixed image, its target's share of the label and the class with the rest."""
        if mixed and files.isdisjoint(self._shares):
            raise InputError(
                f"{mixed[0].place} names {mixed[0].file}, and no such mixed image is there. "
                "Their labels are found by these names, so correct them."
            )
        self.soft_labels = bool(mixed) if soft_labels is None else soft_labels
        self.synthetic_fraction, self.transform = synthetic_fraction, transform

    def __len__(self) -> int:
        return len(self.real)

    def __getitem__(self, index: int) -> tuple[Any, int | Tensor]:
        path, label = self.real[index]
        if torch.rand(()) < self.synthetic_fraction:
            path, label = self.synthetic[int(torch.randint(len(self.synthetic), ()))]
        image = ImageFile(path, "").open()
        item = self.transform(image) if self.transform else image
        if not self.soft_labels:
            return item, label
        weight, other = self._shares.get(path, (1.0, label))
        probabilities = torch.zeros(len(self.classes))
        probabilities[label] += weight
        probabilities[other] += 1 - weight
        return item, probabilities
