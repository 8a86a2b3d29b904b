"""Prepares batches of images: ahead of a GPU in loader processes, and otherwise when asked for."""

import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from methods import hardware
from methods.workspace import current

SHARED_MEMORY = "/dev/shm"
BATCHES_HELD = 4
"""By each loader: two that are ready, one that it is making, and one that is being read."""


def loader_count(batch_bytes: int) -> int:
    """One for each of the stage's threads, if it has a GPU. On a CPU, the model needs them all."""
    if (chosen := current().loaders) is not None:
        return chosen
    if hardware.device().type != "cuda" or sys.platform != "linux":
        return 0
    # Batches pass through shared memory, which a container may have little of. Each GPU's stage
    # counts on only a part of it.
    room = shutil.disk_usage(SHARED_MEMORY).free // (2 * torch.cuda.device_count())
    return min(torch.get_num_threads(), room // (BATCHES_HELD * batch_bytes))


def prepared[Order](
    prepare: Callable[[Order], np.ndarray], orders: Iterable[Order], loaders: int
) -> Iterator[tuple[Order, Tensor]]:
    """Yields each order with the bytes that `prepare` makes of it, in order.

    `prepare` may run in another process, so it must depend on its order alone.
    """
    if not loaders:
        return ((order, torch.from_numpy(prepare(order))) for order in orders)
    loader = DataLoader(
        _Batches(prepare),
        batch_size=None,
        sampler=orders,
        collate_fn=lambda batch: batch,
        num_workers=loaders,
        # A fork shares the store and a plug-in's code, and starts in milliseconds.
        multiprocessing_context="fork",
        pin_memory=hardware.device().type == "cuda",
        # Without a generator of its own, it would move the one that dropout uses.
        generator=torch.Generator(),
    )
    return iter(loader)


class _Batches[Order](Dataset[tuple[Order, Tensor]]):
    def __init__(self, prepare: Callable[[Order], np.ndarray]) -> None:
        self.prepare = prepare

    def __getitem__(self, order: Order) -> tuple[Order, Tensor]:
        return order, torch.from_numpy(self.prepare(order))


def stacked[T](one: Callable[[T], np.ndarray], items: Iterable[T]) -> np.ndarray:
    """The arrays that `one` makes of the items, on as many threads as torch has here."""
    if torch.get_num_threads() == 1:
        return np.stack([one(item) for item in items])
    with ThreadPoolExecutor(torch.get_num_threads()) as threads:
        return np.stack(list(threads.map(one, items)))
