"""Real and synthetic images together, and the seeded draw of each batch from them."""

from array import array
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from methods import hardware
from methods.data.images import ImageSet, Picture
from methods.data.pools import PoolImage, pool_picture
from methods.seeds import pick, random_for


@lru_cache(maxsize=8)
def _shuffled(count: int, seed: int, epoch: int) -> np.ndarray:
    return random_for(seed, "epoch", epoch).permutation(count)


def epoch_batch(count: int, batch_size: int, seed: int, step: int) -> list[int]:
    """Batch `step` of an endless run of shuffled passes over `count` items."""
    start, stop = step * batch_size, (step + 1) * batch_size
    batch: list[int] = []
    for epoch in range(start // count, (stop - 1) // count + 1):
        first = epoch * count
        batch += _shuffled(count, seed, epoch)[max(0, start - first) : stop - first].tolist()
    return batch


def real_batch(real: ImageSet, size: int, seed: int, step: int, balanced: bool) -> list[int]:
    """Batch `step` of shuffled passes or, if `balanced`, with each class equally likely."""
    if not balanced:
        return epoch_batch(len(real), size, seed, step)
    classes, places = random_for(seed, "classes", step).random((2, size)).tolist()
    drawn = (real.present[int(share * len(real.present))] for share in classes)
    return [pool[int(place * len(pool))] for pool, place in zip(drawn, places, strict=True)]


class _Pictures(Sequence[Picture]):
    """The real ones and then a pool's, which take a few bytes each and not a path's hundreds."""

    def __init__(self, real: Sequence[Picture]) -> None:
        self.real, self.shards = real, list[Path]()
        self.shard_of, self.names, self.ends = array("I"), bytearray(), array("Q", [0])

    def add(self, file: Path) -> None:
        if self.shards[-1:] != [file.parent]:
            self.shards.append(file.parent)
        self.shard_of.append(len(self.shards) - 1)
        self.names += file.name.encode()
        self.ends.append(len(self.names))

    def __len__(self) -> int:
        return len(self.real) + len(self.shard_of)

    def __getitem__(self, index: Any) -> Any:
        place = range(len(self))[index]
        if isinstance(place, range):
            return [self[number] for number in place]
        if (row := place - len(self.real)) < 0:
            return self.real[place]
        name = self.names[self.ends[row] : self.ends[row + 1]].decode()
        return pool_picture(self.shards[self.shard_of[row]] / name)


class Mixture:
    """Indices run over the real images, then over the pool's kept ones."""

    def __init__(
        self,
        real: ImageSet,
        pool: Iterable[PoolImage] = (),
        synthetic_fraction: float = 0.0,
        own_variants: bool = False,
    ) -> None:
        self.real, self.pictures = real, _Pictures(real.pictures)
        targets, sources = array("q", real.labels), array("q", real.labels)
        weights = array("f", [1.0] * len(real))
        self._variants: dict[int, list[int]] = {}
        for image in (image for image in pool if image.kept):
            if own_variants:
                self._variants.setdefault(image.request.source, []).append(len(self.pictures))
            self.pictures.add(image.file)
            targets.append(image.request.target)
            sources.append(
                real.labels[image.request.source] if image.other is None else image.other
            )
            weights.append(image.weight)
        self.synthetic_fraction = synthetic_fraction if len(self.pictures) > len(real) else 0.0
        self._targets, self._sources, self._weights = (
            torch.from_numpy(np.asarray(column)) for column in (targets, sources, weights)
        )

    def batch(self, size: int, seed: int, step: int, *, balanced: bool = False) -> list[int]:
        """Real images, each replaced by a uniform draw from the pool with probability P.

        Every method gets the same real images and replaces the same ones. With `own_variants`, an
        image is replaced by one that was made of it; a balanced batch still takes any.
        """
        rng = random_for(seed, "batch", step)
        real = real_batch(self.real, size, seed, step, balanced)
        replaced = rng.random(size) < self.synthetic_fraction
        pooled = len(self.pictures) - len(self.real)
        synthetic = (len(self.real) + rng.random(size) * pooled).astype(int)
        if self._variants and not balanced:
            synthetic = np.array([pick(rng, self._variants.get(i, [i])) for i in real])
        return np.where(replaced, synthetic, real).tolist()

    def labels(self, indices: Sequence[int]) -> Tensor:
        """[batch, classes]; each row sums to one."""
        rows = torch.as_tensor(indices)[:, None]
        weights, labels = self._weights[rows], torch.zeros(len(rows), len(self.real.classes))
        labels.scatter_(1, self._targets[rows], weights)
        labels.scatter_add_(1, self._sources[rows], 1 - weights)
        return labels.to(hardware.device())

    @cached_property
    def prior(self) -> Tensor:
        """Each class's expected share of a batch's labels, the pool's draws included."""
        real, made = self.class_sizes(1.0), self.class_sizes(0.0)
        return torch.lerp(real / real.sum(), made / made.sum(), self.synthetic_fraction)

    def class_sizes(self, real_share: float) -> Tensor:
        """The real counts or, with a pool, their weighted mean with its share of the labels."""
        first, classes = len(self.real), len(self.real.classes)
        sizes = self._targets[:first].bincount(minlength=classes).float()
        if self.synthetic_fraction:
            weights = self._weights[first:]
            made = self._targets[first:].bincount(weights, classes)
            made += self._sources[first:].bincount(1 - weights, classes)
            sizes = real_share * sizes + (1 - real_share) * made
        return sizes.to(hardware.device())
