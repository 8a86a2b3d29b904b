"""Training images that are decoded once, for a process and for the loaders that it forks."""

import mmap
import multiprocessing
import os
import shutil
import tempfile
import weakref
from collections.abc import Sequence

import numpy as np

from methods.data.images import Picture, open_reduced
from methods.workspace import current

MOST_BYTES = 16 * 2**30
DISK_SHARE = 0.1
"""The store never takes more than this share of the disk that was free when it was made."""


def decoded(picture: Picture, side: int) -> np.ndarray:
    """[height, width, 3]. It shrinks by a whole factor, which is quick, and never below `side`."""
    image = open_reduced(picture, side)[0]
    factor = min(image.size) // side
    return np.array(image.reduce(factor) if factor > 1 else image)


class DecodedStore:
    """Gives `decoded(pictures[index], side)`. Once it is full, the rest are decoded at each use.

    The bytes are in a nameless file and not in memory, so that the system caches as much of them
    as it has room for, and a job with a memory limit is not killed for them.
    """

    def __init__(self, pictures: Sequence[Picture], side: int) -> None:
        self.pictures, self.side = pictures, side
        folder = current().checkpoints or tempfile.gettempdir()
        self.capacity = min(MOST_BYTES, int(DISK_SHARE * shutil.disk_usage(folder).free))
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 - it lives as long as self
        weakref.finalize(self, self._file.close)
        # A forked process shares an anonymous map. A row is an offset, a height and a width, and
        # the last row's offset is where the next image goes.
        shared = mmap.mmap(-1, 3 * 8 * (len(pictures) + 1))
        self._places = np.frombuffer(shared, np.int64).reshape(-1, 3)
        self._lock = multiprocessing.get_context("fork").Lock()

    def __getitem__(self, index: int) -> np.ndarray:
        with self._lock:
            offset, height, width = self._places[index].tolist()
        if not height:
            self._keep(index, array := decoded(self.pictures[index], self.side))
            return array
        array = np.empty((height, width, 3), np.uint8)
        os.preadv(self._file.fileno(), [array.data], offset)
        return array

    def _keep(self, index: int, array: np.ndarray) -> None:
        with self._lock:
            offset = int(self._places[-1, 0])
            if offset + array.nbytes > self.capacity:
                return
            self._places[-1, 0] += array.nbytes
        # A disk that is nearly full may take only a part.
        if os.pwrite(self._file.fileno(), array.data, offset) == array.nbytes:
            with self._lock:
                self._places[index] = offset, *array.shape[:2]
