"""The settings of the models under test, which all methods share."""

from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import Field, PositiveInt

from methods.model_files import INDEXES
from methods.search import SearchSpace, Times
from methods.settings import (
    Augmentation,
    ComputeCost,
    EncoderSettings,
    LearnerSettings,
    NormalisedRecipe,
    Recipe,
    Settings,
    Share,
    TextModelSettings,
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
    """Freeze the backbone. By default, frozen in few-shot and OOD, and fine-tuned elsewhere."""
    views: PositiveInt = 8
    """Augmented views of each image whose features a frozen backbone's head trains on."""
    training: NormalisedRecipe
    augmentation: Augmentation = Augmentation()
    label_smoothing: Share = 0.1

    @property
    def backbone(self) -> EncoderSettings:
        return self.encoder

    @property
    def clip(self) -> EncoderSettings | None:
        """The encoder as open_clip loads it, with its text tower. None if it is no CLIP."""
        encoder = self.encoder
        # timm keeps each CLIP in a repository that open_clip reads too.
        is_named_so = "_clip_" in encoder.model and "_ft" not in encoder.model
        is_local_copy = Path(encoder.model, INDEXES["open_clip"]).is_file()
        is_clip = encoder.library == "timm" and (is_named_so or is_local_copy)
        if encoder.library == "open_clip" or (is_clip and encoder.pretrained):
            return encoder.changed(library="open_clip", options={})
        return None

    def training_uses(self, images: int) -> list[ComputeCost]:
        return [self.training.compute_cost(self.encoder, images, stored=1)]


class VlmSettings(Settings):
    """The vision-language model. The paper gives no recipe, so this one is ours."""

    model: TextModelSettings | None = None
    size: Annotated[int, Field(gt=0, multiple_of=28)] = 224
    """Qwen makes one token of each square of 28 pixels."""
    choices: Annotated[int, Field(ge=2, le=26)] = 26
    augmentation: Augmentation = Augmentation(randaugment_ops=0)
    training: Recipe = Recipe(
        epochs=5, min_steps=200, batch_size=32, micro_batch=4, learning_rate=1e-5, clip_norm=1.0
    )
