"""The Python interface: images for one's own photos, without a benchmark."""

from benchmarks.own.augmenter import Augmenter
from benchmarks.own.mixed import MixedDataset
from methods.errors import InputError

__all__ = ["Augmenter", "InputError", "MixedDataset"]
