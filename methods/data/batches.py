"""Batches of augmented images, for a training's steps and for a pass over all the images."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from torch import Tensor

from methods.data.augment import Augment
from methods.data.images import Picture
from methods.data.loaders import loader_count, prepared, stacked
from methods.data.pixels import from_bytes
from methods.data.store import DecodedStore
from methods.seeds import stable_seed

Draws = tuple[np.ndarray, np.ndarray]
"""The indices of a batch's pictures, and each one's seed."""


def draws(indices: Sequence[int] | np.ndarray, seed: int) -> Draws:
    """The pictures take consecutive seeds."""
    return np.asarray(indices), seed + np.arange(len(indices), dtype=np.uint64)


class AugmentedImages:
    """Some pictures under one augmentation. Each is decoded once, however often it is drawn."""

    def __init__(self, pictures: Sequence[Picture], augment: Augment) -> None:
        self.pictures, self.augment = pictures, augment
        self.store = DecodedStore(pictures, 2 * augment.size)

    def pixels(self, indices: Sequence[int], seed: int) -> Tensor:
        return from_bytes(self._prepare(draws(indices, seed)))

    def ahead(self, batches: Iterable[Draws], size: int) -> Iterator[tuple[list[int], Tensor]]:
        """Yields the indices and pixels of batches of up to `size` images."""
        for (indices, _), batch in self.bytes_ahead(batches, size):
            yield indices.tolist(), from_bytes(batch)

    def bytes_ahead(self, batches: Iterable[Draws], size: int) -> Iterator[tuple[Draws, Tensor]]:
        """The part of `ahead` that comes before the device."""
        return prepared(self._prepare, batches, loader_count(size * 3 * self.augment.size**2))

    def _prepare(self, batch: Draws) -> np.ndarray:
        pairs = zip(batch[0].tolist(), batch[1].tolist(), strict=True)
        return stacked(lambda pair: self.augment.one(self.store[pair[0]], pair[1]), pairs)


class StepBatches:
    """Gives the indices and pixels of some rows of a step's batch, as `optimise` asks for them.

    `indices_at` draws a step's whole batch. Only its `rows` are prepared, which are this replica's.
    """

    def __init__(
        self,
        images: AugmentedImages,
        indices_at: Callable[[int], Sequence[int]],
        *,
        name: str,
        seed: int,
        steps: int,
        rows: Sequence[int],
    ) -> None:
        self.images, self.indices_at = images, indices_at
        self.name, self.seed, self.steps, self.rows = name, seed, steps, list(rows)
        self._step: int | None = None

    def __call__(self, step: int, rows: slice) -> tuple[list[int], Tensor]:
        if step != self._step:
            # A training that resumes from a checkpoint starts at a later step.
            if step - 1 != self._step:
                later = map(self._draws_at, range(step, self.steps))
                self._coming = self.images.ahead(later, len(self.rows))
            self._step = None  # If the GPU runs out of memory here, the next try starts afresh.
            self._batch = next(self._coming)
            self._step = step
            if step == self.steps - 1:
                # The loaders refer to this object, so they would outlive the training.
                self._coming = iter(())
        first = self.rows.index(rows.start)
        part = slice(first, first + rows.stop - rows.start)
        return self._batch[0][part], self._batch[1][part]

    def _draws_at(self, step: int) -> Draws:
        first_seed = stable_seed(self.seed, self.name, "augment", step)
        indices, seeds = draws(self.indices_at(step), first_seed)
        return indices[self.rows], seeds[self.rows]
