"""Tau-norm's settings, with its authors' values as defaults."""

from typing import ClassVar

from methods.search import Between, SearchSpace
from methods.settings import NonNegative, Settings


class TauNormSettings(Settings):
    search_space: ClassVar[SearchSpace] = {"tau": Between(0, 3)}

    tau: NonNegative = 1.0
    """Fixed beforehand. The authors' script sweeps it on the test split."""
