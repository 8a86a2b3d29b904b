"""Real and synthetic images together, and the seeded draw of each batch from them."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from methods import hardware
from methods.data.images import ImageSet
from methods.data.pools import PoolImage
from methods.seeds import pick, random_for


@lru_cache(maxsize=8)
def _shuffled(count: int, seed: int, epoch: int) -> np.ndarray:
    return random_for(seed, "epoch", epoch).permutation(count)


def epoch_batch(count: int, batch_size: int, seed: int, step: int) -> list[int]:
    """Batch `step` of an endless run of shuffled passes over `count` items."""
    positions = (divmod(step * batch_size + i, count) for i in range(batch_size))
    return [int(_shuffled(count, seed, epoch)[place]) for epoch, place in positions]


def real_batch(real: ImageSet, size: int, seed: int, step: int, balanced: bool) -> list[int]:
    """Batch `step` of shuffled passes or, if `balanced`, with each class equally likely."""
    if not balanced:
        return epoch_batch(len(real), size, seed, step)
    rng = random_for(seed, "classes", step)
    return [pick(rng, pick(rng, real.present)) for _ in range(size)]


class Mixture:
    """Indices run over the real images, then over the pool's kept ones."""

    def __init__(
        self,
        real: ImageSet,
        pool: Iterable[PoolImage] = (),
        synthetic_fraction: float = 0.0,
        own_variants: bool = False,
    ) -> None:
        self.real, self.pictures = real, list(real.pictures)
        targets, sources, weights = list(real.labels), list(real.labels), [1.0] * len(real)
        self._variants: dict[int, list[int]] = {}
        for image in (image for image in pool if image.kept):
            if own_variants:
                self._variants.setdefault(image.request.source, []).append(len(self.pictures))
            self.pictures.append(image.picture)
            targets.append(image.request.target)
            sources.append(
                real.labels[image.request.source] if image.other is None else image.other
            )
            weights.append(image.weight)
        self.synthetic_fraction = synthetic_fraction if len(self.pictures) > len(real) else 0.0
        self._targets, self._sources, self._weights = map(torch.tensor, (targets, sources, weights))

    def batch(self, size: int, seed: int, step: int, *, balanced: bool = False) -> list[int]:
        """Real images, each replaced by a uniform draw from the pool with probability P.

        Every method gets the same real images and replaces the same ones. With `own_variants`, an
        image is replaced by one that was made of it; a balanced batch still takes any.
        """
        rng = random_for(seed, "batch", step)
        real = real_batch(self.real, size, seed, step, balanced)
        replaced = rng.random(size) < self.synthetic_fraction
        synthetic = len(self.real) + rng.random(size) * (len(self.pictures) - len(self.real))
        if self._variants and not balanced:
            synthetic = np.array([pick(rng, self._variants.get(i, [i])) for i in real])
        return [int(index) for index in np.where(replaced, synthetic, real)]

    def labels(self, indices: Sequence[int]) -> Tensor:
        """[batch, classes]; each row sums to one."""
        rows, classes = list(indices), len(self.real.classes)
        weights = self._weights[rows, None]
        labels = weights * one_hot(self._targets[rows], classes)
        labels += (1 - weights) * one_hot(self._sources[rows], classes)
        return labels.to(hardware.device())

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
