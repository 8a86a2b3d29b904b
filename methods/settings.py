"""Settings that methods share. Free of torch, so that input is checked before anything loads."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean
from typing import Annotated, ClassVar, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from methods.errors import InputError
from methods.search import GUIDANCES, SearchSpace

Share = Annotated[float, Field(ge=0, le=1)]
Choice = bool | Literal["auto"]
NonNegative = Annotated[float, Field(ge=0)]
Strengths = Annotated[tuple[Annotated[float, Field(gt=0, le=1)], ...], Field(min_length=1)]
Solver = Literal["checkpoint", "dpm++", "dpm++-karras", "ddim", "euler-trailing", "lcm"]
Spread = Literal["per_class", "per_image", "even"]
"""A pool's K·N images: K·n for a class of n, K of each image, or as many for every class."""


class Settings(BaseModel):
    """Base of all settings: typed, frozen, and refusing names that it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    operational: ClassVar[frozenset[str]] = frozenset()
    """Fields that cannot change a result, such as a timeout. Changing them redoes nothing."""
    search_space: ClassVar[SearchSpace] = {}
    """What `tune` varies. It holds no number of steps, which is the profile's budget."""

    def changed(self, **values: object) -> Self:
        """A copy with these values, which are not validated."""
        return self.model_copy(update=values)


class Recipe(Settings):
    """How one model is trained."""

    epochs: NonNegative = 0
    min_steps: PositiveInt = 1
    """The fewest steps, since a few epochs of a small set would barely train a model."""
    batch_size: PositiveInt = 32
    micro_batch: PositiveInt | None = None
    """Images in one forward pass, which is also all that batch norm sees. None is the whole batch.

    Gradients add up over the passes of a step, on one GPU or several, to the same result.
    """
    optimiser: Literal["adamw", "sgd", "muon"] = "adamw"
    """`muon` orthogonalises the steps of layers' matrices, and is AdamW for all the rest."""
    learning_rate: PositiveFloat = 1e-3
    weight_decay: NonNegative = 0.01
    schedule: Literal["constant", "cosine"] = "cosine"
    warmup: Share = 0.05
    """Share of the steps over which the learning rate rises from zero."""
    clip_norm: PositiveFloat | None = None

    @model_validator(mode="after")
    def _passes_are_equal(self) -> Self:
        if self.batch_size % self.pass_size:
            raise ValueError(
                f"micro_batch ({self.micro_batch}) must divide batch_size ({self.batch_size})"
            )
        return self

    @property
    def pass_size(self) -> int:
        return min(self.micro_batch or self.batch_size, self.batch_size)

    def steps_for(self, images: int) -> int:
        return max(self.min_steps, math.ceil(self.epochs * images / self.batch_size))

    def images_for(self, images: int) -> int:
        return self.steps_for(images) * self.batch_size

    def compute_cost(self, model: ModelSettings, images: int, stored: float = 0) -> ComputeCost:
        """What it takes to train `model` on a set of that many `images`."""
        steps, micro_batches = self.steps_for(images), self.batch_size // self.pass_size
        return ComputeCost(model, 3 * self.images_for(images), stored, steps, micro_batches)

    def shortened(self, share: float) -> Self:
        return self.changed(epochs=self.epochs * share, min_steps=math.ceil(self.min_steps * share))


class NormalisedRecipe(Recipe):
    """A recipe for a model with batch norm, which cannot normalise one image."""

    batch_size: Annotated[int, Field(ge=2)] = 32
    micro_batch: Annotated[int, Field(ge=2)] | None = None


class ModelSettings(Settings):
    """Names a model. The harness finds these in any settings, fetches them and notes revisions."""

    library: Literal["diffusers", "instruct_pix2pix", "timm", "transformers", "open_clip", "files"]
    model: str
    """A folder, a Hugging Face name, `miniature-sdxl` or `miniature-clip`."""
    revision: str | None = None
    """A commit, branch or tag on the Hugging Face hub. None is the newest."""
    pretrained: bool = True
    """If false, `model` is a timm architecture, with random weights."""
    files: tuple[str, ...] = ()
    """The weights to fetch, where the library is `files`."""

    @model_validator(mode="after")
    def _only_timm_starts_from_nothing(self) -> Self:
        if not self.pretrained and self.library != "timm":
            raise ValueError("only timm models can have pretrained = false")
        return self


class GeneratorSettings(ModelSettings):
    """A diffusers pipeline in SDXL's or SD 1.5's layout, and the side of its images in pixels."""

    library: Literal["diffusers", "instruct_pix2pix"] = "diffusers"
    size: Annotated[int, Field(gt=0, multiple_of=8)]
    gradient_checkpointing: Choice = False
    """Recompute the U-Net's activations in the backward pass. `auto` does so below 44 GiB."""
    compile: Choice = "auto"
    """torch.compile the U-Net's blocks. `auto` does so on a GPU, for work that repays it."""


class TextModelSettings(ModelSettings):
    """A transformers model that writes text."""

    library: Literal["transformers"] = "transformers"
    batch_size: PositiveInt = 16


class EncoderSettings(ModelSettings):
    """A network that turns an image of `size` pixels into one vector."""

    library: Literal["timm", "transformers", "open_clip"]
    size: Annotated[int, Field(ge=16)]
    options: dict[str, JsonValue] = {}
    """Passed to timm's `create_model`."""


def _zero_is_off(guidance: object) -> object:
    return 1.0 if guidance == 0 and guidance is not False else guidance


class Sampling(Settings):
    steps: Annotated[int, Field(ge=1, le=999)] = 50
    guidance: Annotated[float, Field(ge=1), BeforeValidator(_zero_is_off)] = 5.0
    """Both 1 and, as diffusers' docs write it, 0 mean no guidance."""
    guidance_interval: tuple[Share, Share] = (0.0, 1.0)
    """The part of the steps that is guided, from the noisiest. The others cost half as much."""
    solver: Solver = "checkpoint"
    """By default, the scheduler that the model comes with."""
    lora: ModelSettings | None = None
    """A LoRA that was distilled for few steps. It is fused only to render, and never trained."""
    decoder: ModelSettings | None = None
    """An `AutoencoderTiny`, which decodes in place of the VAE."""
    batch_size: PositiveInt = 8

    @model_validator(mode="after")
    def _each_is_one_file(self) -> Self:
        if any(model.library != "files" or len(model.files) != 1 for model in self.models):
            raise ValueError('lora and decoder take library = "files", and one name in files')
        return self

    @model_validator(mode="after")
    def _some_step_is_guided(self) -> Self:
        if self.guidance > 1 and not self.guided_steps:
            raise ValueError(f"guidance_interval holds none of the {self.steps} steps")
        return self

    @property
    def guided_steps(self) -> range:
        start, stop = (round(share * self.steps) for share in self.guidance_interval)
        return range(start, stop) if self.guidance > 1 else range(0)

    @property
    def skips_guidance(self) -> bool:
        return self.guidance > 1 and len(self.guided_steps) < self.steps

    @property
    def models(self) -> list[ModelSettings]:
        return [model for model in (self.lora, self.decoder) if model]

    @property
    def passes(self) -> int:
        return self.steps + len(self.guided_steps)

    def steps_at(self, strength: float) -> int:
        """How many of the last steps image-to-image runs."""
        return min(int(self.steps * strength), self.steps)


class Augmentation(Settings):
    """Random crop and flip, then RandAugment."""

    min_crop_area: Annotated[float, Field(gt=0, le=1)] = 0.5
    randaugment_ops: NonNegativeInt = 2
    randaugment_magnitude: Annotated[int, Field(ge=0, le=30)] = 9


@dataclass(frozen=True)
class ComputeCost:
    """What some work takes of one model. Every estimate and the progress bar derive from these."""

    model: ModelSettings
    passes: float
    """Forward passes of one image; for a generator, through its U-Net. Training counts as three."""
    stored: float = 0.0
    """The weights that are saved, as a share of the model's."""
    steps: int = 0
    """Optimiser steps, if it trains the model."""
    micro_batches: int = 1
    """Those of one step, which is how many GPUs it can keep busy."""


class LearnerSettings(Settings):
    @property
    def backbone(self) -> EncoderSettings:
        raise NotImplementedError

    def training_uses(self, images: int) -> list[ComputeCost]:
        """What it costs to train on a set of that many `images`."""
        return []


class PoolRule(Settings):
    """How a method's authors size its pool and draw from it."""

    multiplier: Annotated[float, Field(gt=0, le=1e6)]
    synthetic_fraction: Share | None = None
    """If None, the run's is used."""
    spread: Spread
    own_variants: bool = False


class SynthesizerSettings(Settings):
    after_fit: ClassVar[frozenset[str]] = frozenset()
    """Fields that `fit` does not use. It sees their defaults, so changing them reuses the fit."""

    generator: GeneratorSettings | None = None
    """The method's own base, in place of the run's."""
    sampling: Sampling | None = None
    """The method's own sampling, in place of the run's."""
    authors: PoolRule | None = None
    """Its pool under the `authors` policy. If None, it gets the matched pool."""

    def for_fitting(self) -> SynthesizerSettings:
        fields, unused = type(self).model_fields, {*self.after_fit, "sampling", "authors"}
        return self.changed(**{name: fields[name].default for name in unused})

    def shortened(self, share: float) -> Self:
        """These settings with about that share of the training, for a preview."""
        return self

    def fitting_uses(
        self, counts: Sequence[int], generator: GeneratorSettings
    ) -> list[ComputeCost]:
        """What `fit` costs. `counts` are the classes' numbers of training images.

        `generator` is None for a method without `uses_generator`.
        """
        return []

    def rendering_uses(self, generator: GeneratorSettings, sampling: Sampling) -> list[ComputeCost]:
        """What it costs to render one image."""
        return [ComputeCost(generator, sampling.passes)]

    def check(self, generator: GeneratorSettings, sampling: Sampling) -> None:
        """Raise InputError, with the reason, if these settings cannot work with those."""
        if generator.library != "diffusers":
            raise InputError("its generator must be a text-to-image pipeline")


def refuse_guidance_interval(sampling: Sampling) -> None:
    """For a method that runs a stock pipeline."""
    if sampling.skips_guidance:
        raise InputError("its pipeline guides every step. Leave out sampling.guidance_interval")


class EditSettings(SynthesizerSettings):
    """The settings of an image-to-image method."""

    after_fit = frozenset({"strengths"})
    search_space: ClassVar[SearchSpace] = {
        "strengths": [[0.125], [0.25], [0.5], [0.75], [0.25, 0.5, 0.75, 1.0]],
        "sampling.guidance": GUIDANCES,
    }

    strengths: Strengths = (0.5,)
    """How much of the schedule is run again. Each image gets one of these at random."""

    def rendering_uses(self, generator: GeneratorSettings, sampling: Sampling) -> list[ComputeCost]:
        return [ComputeCost(generator, sampling.passes * mean(self.strengths))]

    def check(self, generator: GeneratorSettings, sampling: Sampling) -> None:
        super().check(generator, sampling)
        if sampling.steps_at(min(self.strengths)) < 1:
            raise InputError(
                f"its strength {min(self.strengths)} of {sampling.steps} sampling steps leaves no "
                "step to run. Raise sampling.steps or its strengths"
            )
