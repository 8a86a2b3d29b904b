"""The classifier's settings: one set for each backbone, shared by all methods."""

from typing import ClassVar

from pydantic import PositiveInt

from methods.search import SearchSpace, Times
from methods.settings import (
    Augmentation,
    EncoderSettings,
    LearnerSettings,
    NormalisedRecipe,
    Share,
    Use,
)


class ClassifierSettings(LearnerSettings):
    search_space: ClassVar[SearchSpace] = {
        "training.learning_rate": Times((0.1, 1 / 3, 1, 3, 10)),
        "training.weight_decay": [0.0, 0.01, 0.05, 0.5, 5.0],
        "label_smoothing": [0.0, 0.1],
    }

    encoder: EncoderSettings
    mlp_width: PositiveInt | None = None
    """If set, two layers of this width with batch norm come before the last, as in the paper."""
    frozen: bool | None = None
    """Train only the head. None is so in the few-shot and OOD suites."""
    views: PositiveInt = 8
    """Augmented views of each image whose features a frozen backbone's head trains on."""
    training: NormalisedRecipe
    augmentation: Augmentation = Augmentation()
    label_smoothing: Share = 0.1

    @property
    def backbone(self) -> EncoderSettings:
        return self.encoder

    def training_uses(self, images: int) -> list[Use]:
        return [Use(self.encoder, 3 * self.training.images_for(images), stored=1)]
