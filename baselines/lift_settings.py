"""LIFT's settings, with its authors' values as defaults."""

from typing import ClassVar

from pydantic import PositiveFloat, PositiveInt

from methods.search import RATES, SearchSpace
from methods.settings import Augmentation, ComputeCost, EncoderSettings, LearnerSettings, Recipe


class LiftSettings(LearnerSettings):
    search_space: ClassVar[SearchSpace] = {
        "training.learning_rate": RATES,
        "scale": [15.0, 25.0, 35.0],
    }

    encoder: EncoderSettings | None = None
    """The harness fills this in with the run's CLIP backbone."""
    scale: PositiveFloat = 25.0
    adapter_width: PositiveInt | None = None
    """By default it follows from the number of classes."""
    augmentation: Augmentation = Augmentation(min_crop_area=0.08, randaugment_ops=0)
    training: Recipe = Recipe(
        epochs=10,
        batch_size=128,
        micro_batch=32,
        optimiser="sgd",
        learning_rate=0.01,
        weight_decay=5e-4,
        warmup=0,
    )

    @property
    def backbone(self) -> EncoderSettings:
        assert self.encoder
        return self.encoder

    def training_uses(self, images: int) -> list[ComputeCost]:
        return [self.training.compute_cost(self.backbone, images)]
