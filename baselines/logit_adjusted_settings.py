"""The settings of logit adjustment."""

from typing import ClassVar

from methods.search import SearchSpace
from methods.settings import NonNegative, Settings


class LogitAdjustedSettings(Settings):
    search_space: ClassVar[SearchSpace] = {"tau": [0.5, 0.75, 1.0, 1.25, 1.5, 2.0]}

    tau: NonNegative = 1.0
    """How much of the log of the classes' prior is added to the logits in training."""
