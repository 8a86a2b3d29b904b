"""The mixers' and re-balancers' settings, with their authors' values as defaults."""

from typing import Annotated, ClassVar

from pydantic import Field, PositiveFloat, PositiveInt

from methods.search import Between, SearchSpace, Times
from methods.settings import NonNegative, Recipe, Settings, Share

_SGD = Recipe(
    epochs=40, batch_size=512, optimiser="sgd", learning_rate=0.2, weight_decay=5e-4, warmup=0
)
_TRAINING: SearchSpace = {
    "training.learning_rate": Times((0.1, 1 / 3, 1, 3, 10)),
    "training.weight_decay": Times((0.1, 1, 10)),
}


class MixupSettings(Settings):
    search_space: ClassVar[SearchSpace] = {
        "probability": [0.05, 0.15, 0.3, 0.5, 1.0],
        "alpha": [0.2, 0.5, 1.0, 2.0],
    }

    probability: Share = 0.5
    """The share of batches that are mixed, as in the SCA paper."""
    alpha: PositiveFloat = 1.0
    """Each batch's own share is drawn from Beta(alpha, alpha)."""


class CutMixSettings(MixupSettings):
    probability: Share = 0.3


class SecondStageSettings(Settings):
    search_space: ClassVar[SearchSpace] = _TRAINING

    training: Recipe = _SGD


class CountingSettings(Settings):
    real_share: Share = 0.8
    """With a pool, a class's size is this share of its real images and the rest of its new ones."""


class LasSettings(CountingSettings):
    search_space: ClassVar[SearchSpace] = {**_TRAINING, "head_smoothing": [0.1, 0.3, 0.5]}

    head_smoothing: Share = 0.3
    tail_smoothing: Share = 0.0
    layer_rate_multiplier: PositiveFloat = 0.05
    """The last layer's learning rate over the scales'."""
    training: Recipe = _SGD.changed(batch_size=256, learning_rate=0.1)


class RideSettings(CountingSettings):
    search_space: ClassVar[SearchSpace] = {**_TRAINING, "largest_margin": [0.1, 0.3, 0.5]}

    experts: PositiveInt = 3
    scale: PositiveFloat = 30
    largest_margin: NonNegative = 0.5
    diversity: NonNegative = 0.2
    reweight_from: Share = 0.8
    """The share of the steps after which classes get weights and temperatures."""
    beta: Annotated[float, Field(gt=0, lt=1)] = 0.9999
    temperature_spread: Share = 0.02
    training: Recipe = _SGD.changed(
        batch_size=256, learning_rate=0.1, weight_decay=2e-4, warmup=0.05
    )


class TauNormSettings(Settings):
    search_space: ClassVar[SearchSpace] = {"tau": Between(0, 3)}

    tau: NonNegative = 1.0
    """Fixed beforehand. The authors' script sweeps it on the test split."""
