"""A bounded cache for batched encoders."""

from collections.abc import Callable, Hashable, Sequence
from itertools import batched

import torch
from cachetools import LRUCache
from torch import Tensor

from methods import hardware

MAX_BYTES = 512 * 2**20


class EncodingCache[Key: Hashable]:
    """Wraps a function from keys to tensors with a row for each key; computes only new keys.

    Rounding depends on a batch's size. So every call has `batch` keys, filled up with repeats,
    and a run that resumes with an empty memo computes the very same rows.
    """

    def __init__(
        self,
        compute: Callable[[Sequence[Key]], tuple[Tensor, ...]],
        batch: int = 8,
        max_bytes: int = MAX_BYTES,
    ) -> None:
        self.compute, self.batch = compute, batch
        self.rows: LRUCache[Key, tuple[Tensor, ...]] = LRUCache(
            max_bytes, getsizeof=lambda row: sum(part.nbytes for part in row)
        )

    @torch.no_grad()
    def __call__(self, keys: Sequence[Key]) -> tuple[Tensor, ...]:
        found = {key: self.rows[key] for key in keys if key in self.rows}
        missing = [key for key in dict.fromkeys(keys) if key not in found]
        for batch in batched(missing, self.batch, strict=False):
            parts = self.compute(batch + batch[-1:] * (self.batch - len(batch)))
            for index, key in enumerate(batch):
                # Copies, since a view would keep its whole batch alive past the bound.
                row = tuple(part[index].to("cpu", copy=True) for part in parts)
                found[key] = self.rows[key] = row
        columns = zip(*(found[key] for key in keys), strict=True)
        return tuple(torch.stack(column).to(hardware.device()) for column in columns)
