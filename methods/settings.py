"""Settings that methods share. Free of torch, so that input is checked before anything loads."""

import math
from typing import Annotated, ClassVar, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

Share = Annotated[float, Field(ge=0, le=1)]
NonNegative = Annotated[float, Field(ge=0)]


class Settings(BaseModel):
    """Base of all settings: typed, frozen, and refusing names that it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Recipe(Settings):
    """How one model is trained."""

    epochs: NonNegative = 0
    min_steps: PositiveInt = 1
    """Small sets barely train by epochs alone."""
    batch_size: Annotated[int, Field(ge=2)] = 32
    optimiser: Literal["adamw", "sgd"] = "adamw"
    learning_rate: PositiveFloat = 1e-3
    weight_decay: NonNegative = 0.01
    schedule: Literal["constant", "cosine"] = "cosine"
    warmup: Share = 0.05
    """Share of the steps over which the rate rises from zero."""
    clip_norm: PositiveFloat | None = None

    def steps_for(self, images: int) -> int:
        return max(self.min_steps, math.ceil(self.epochs * images / self.batch_size))


class ModelSettings(Settings):
    """Names a model. The harness finds these in any settings, fetches them and notes revisions."""

    library: Literal["diffusers", "timm", "transformers", "open_clip"]
    model: str
    """A folder, a Hugging Face name, `miniature-sdxl` or `miniature-clip`."""
    pretrained: bool = True
    """If false, `model` is a timm architecture, with random weights."""

    @model_validator(mode="after")
    def _only_timm_starts_from_nothing(self) -> Self:
        if not self.pretrained and self.library != "timm":
            raise ValueError("only timm models can have pretrained = false")
        return self


class GeneratorSettings(ModelSettings):
    """A diffusers pipeline in SDXL's layout, and the side of its images in pixels."""

    library: Literal["diffusers"] = "diffusers"
    size: Annotated[int, Field(gt=0, multiple_of=8)]


class EncoderSettings(ModelSettings):
    """A network that turns an image of `size` pixels into one vector."""

    library: Literal["timm", "transformers", "open_clip"]
    size: Annotated[int, Field(ge=16)]
    options: dict[str, JsonValue] = {}
    """Passed to timm's `create_model`."""


class Sampling(Settings):
    steps: Annotated[int, Field(ge=1, le=999)] = 50
    guidance: Annotated[float, Field(ge=1)] = 5.0
    batch_size: PositiveInt = 8

    def steps_at(self, strength: float) -> int:
        """How many of the last steps image-to-image runs."""
        return min(int(self.steps * strength), self.steps)


class Augmentation(Settings):
    """Random crop and flip, then RandAugment."""

    min_crop_area: Annotated[float, Field(gt=0, le=1)] = 0.5
    randaugment_ops: NonNegativeInt = 2
    randaugment_magnitude: Annotated[int, Field(ge=0, le=30)] = 9


class SynthesizerSettings(Settings):
    after_fit: ClassVar[frozenset[str]] = frozenset()
    """Fields that `fit` does not use. It sees their defaults, so changing them reuses the fit."""

    def for_fitting(self) -> Self:
        fields = type(self).model_fields
        return self.model_copy(update={name: fields[name].default for name in self.after_fit})

    def check(self, sampling: Sampling) -> None:
        """Raise InputError if these settings cannot work with that sampling."""
