"""SCA's settings. The defaults are the paper's, and ours where it is silent."""

from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from methods.settings import (
    Augmentation,
    EncoderSettings,
    Recipe,
    Settings,
    Share,
    SynthesizerSettings,
)


class EmbedderSettings(Settings):
    backbone: EncoderSettings = EncoderSettings(
        library="transformers", model="facebook/dinov2-base", size=224
    )
    scale: PositiveFloat = 32.0
    """s in Equation 1."""
    margin: Annotated[float, Field(ge=0, lt=1.5)] = 0.35
    """c in Equation 1, in radians."""
    head_width: PositiveInt = 512
    head_rate_multiplier: PositiveFloat = 1.0
    """A short run needs its new head to learn faster than the backbone."""
    balanced: bool = False
    """Draw classes evenly. In a short run, rare ones are otherwise hardly seen."""
    augmentation: Augmentation = Augmentation(randaugment_ops=0)
    training: Recipe = Recipe(epochs=32, min_steps=200, batch_size=128, learning_rate=4e-5)


class AdapterSettings(Settings):
    tokens: PositiveInt = 16
    width: PositiveInt = 1280
    heads: PositiveInt = 12
    lora_rank: NonNegativeInt = 32
    condition_dropout: Annotated[float, Field(ge=0, lt=1 / 3)] = 0.05
    """The chance of each of: no image, no text, neither."""
    meta_class_rate: Share = 0.5
    views: PositiveInt = 16
    """Flipped and colour-jittered views of each image."""
    balanced: bool = False
    """Draw classes evenly, as for the embedder."""
    check_concepts: bool = True
    """Stop unless true concepts denoise better than shuffled ones."""
    training: Recipe = Recipe(
        epochs=10, min_steps=2000, batch_size=64, learning_rate=1e-5, schedule="constant", warmup=0
    )


class FilterSettings(Settings):
    clip: EncoderSettings | None = None
    """The open_clip model that scores each image against its prompt. None turns that score off."""
    drop: Annotated[float, Field(ge=0, lt=1)] = 0.1
    """The share of the pool that each score rejects."""


class ScaSettings(SynthesizerSettings):
    after_fit = frozenset({"filter"})

    embedder: EmbedderSettings = EmbedderSettings()
    adapter: AdapterSettings = AdapterSettings()
    filter: FilterSettings = FilterSettings()
