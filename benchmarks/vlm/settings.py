"""The vision-language model's settings. The paper gives no recipe, so this is ours."""

from typing import Annotated

from pydantic import Field

from methods.settings import Augmentation, Recipe, Settings, TextModelSettings


class VlmSettings(Settings):
    model: TextModelSettings | None = None
    size: Annotated[int, Field(gt=0, multiple_of=28)] = 224
    """Qwen makes one token of each square of 28 pixels."""
    choices: Annotated[int, Field(ge=2, le=26)] = 26
    augmentation: Augmentation = Augmentation(randaugment_ops=0)
    training: Recipe = Recipe(
        epochs=5, min_steps=200, batch_size=32, micro_batch=4, learning_rate=1e-5, clip_norm=1.0
    )
