"""Randomness that follows identity, so that order, batching and restarts change nothing."""

import hashlib
from collections.abc import Sequence

import numpy as np


def stable_seed(*identity: int | str) -> int:
    """A 63-bit seed that depends only on what the thing is."""
    digest = hashlib.blake2b(repr(identity).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 1


def random_for(*identity: int | str) -> np.random.Generator:
    """Returns a new generator, which gives the same numbers for the same `identity`."""
    return np.random.default_rng(stable_seed(*identity))


def pick[T](rng: np.random.Generator, options: Sequence[T]) -> T:
    """Returns one of `options`, drawn evenly."""
    return options[int(rng.integers(len(options)))]
