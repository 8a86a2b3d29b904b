"""The Python interface: images for one's own photos, without a benchmark."""

from benchmarks.shadowing import refuse_namesakes

refuse_namesakes()

from benchmarks.own.augmenter import Augmenter  # noqa: E402
from benchmarks.own.mixed import MixedDataset  # noqa: E402
from methods.errors import InputError  # noqa: E402

__all__ = ["Augmenter", "InputError", "MixedDataset"]
