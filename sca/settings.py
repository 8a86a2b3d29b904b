"""SCA's settings. The defaults are the paper's, and ours where it is silent."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from methods.search import GUIDANCES, RATES, SearchSpace
from methods.settings import (
    Augmentation,
    ComputeCost,
    EncoderSettings,
    GeneratorSettings,
    LearnerSettings,
    NormalisedRecipe,
    Recipe,
    Sampling,
    Settings,
    Share,
    SynthesizerSettings,
)

ADAPTER_SHARE = 0.18
"""The adapter's parameters over the U-Net's, at the paper's sizes."""


class EmbedderSettings(Settings):
    backbone: EncoderSettings = EncoderSettings(
        library="transformers", model="facebook/dinov2-base", size=224
    )
    loss: Literal["margin", "cross_entropy"] | None = "margin"
    """None leaves the backbone as it was pre-trained."""
    scale: PositiveFloat = 32.0
    """s in Equation 1."""
    margin: Annotated[float, Field(ge=0, lt=1.5)] = 0.35
    """c in Equation 1, in radians."""
    head_width: PositiveInt = 512
    head_rate_multiplier: PositiveFloat = 1.0
    """The new head's learning rate over the backbone's."""
    balanced: bool = False
    """Draw classes evenly. In a short run, rare ones are otherwise hardly seen."""
    augmentation: Augmentation = Augmentation(randaugment_ops=0)
    training: NormalisedRecipe = NormalisedRecipe(
        epochs=32, min_steps=200, batch_size=128, micro_batch=16, learning_rate=4e-5
    )

    def compute_cost(self, images: int) -> ComputeCost:
        if self.loss is None:
            return ComputeCost(self.backbone, 0, stored=1)
        return self.training.compute_cost(self.backbone, images, stored=1)


class AdapterSettings(Settings):
    projector: Literal["resampler", "mlp"] = "resampler"
    tokens: PositiveInt = 16
    width: PositiveInt = 1280
    heads: PositiveInt = 12
    lora_rank: NonNegativeInt = 32
    null_concept: Literal["mean", "zero"] = "mean"
    """What stands for "no image", in dropout and in guidance."""
    whitening: PositiveFloat | None = None
    """Train on whitened concepts, with this share of the mean eigenvalue added to each."""
    condition_dropout: Annotated[float, Field(ge=0, lt=1 / 3)] = 0.05
    """The chance of each of: no image, no text, neither."""
    meta_class_rate: Share = 0.5
    phrase_rate: Share = 0.75
    """The chance of each phrase of a caption, but its subject, to be used at a step."""
    views: PositiveInt = 16
    """Flipped and colour-jittered views of each image."""
    balanced: bool = False
    """Draw classes evenly, as for the embedder."""
    check_concepts: bool = True
    """Stop unless true concepts denoise better than shuffled ones."""
    training: Recipe = Recipe(
        epochs=10,
        min_steps=2000,
        batch_size=64,
        micro_batch=8,
        learning_rate=1e-5,
        schedule="constant",
        warmup=0,
    )


class FilterSettings(Settings):
    clip: EncoderSettings | None = None
    """The open_clip model that scores each image against its prompt. None turns that score off."""
    drop: Annotated[float, Field(ge=0, lt=1)] = 0.1
    """The share of the pool that each score rejects."""
    per_class: bool = False
    """Reject that share of each class. Rare classes score lowest, and otherwise lose the most."""


class ScaSettings(SynthesizerSettings):
    after_fit = frozenset({"filter"})
    search_space: ClassVar[SearchSpace] = {
        "adapter.training.learning_rate": RATES,
        "embedder.training.learning_rate": RATES,
        "filter.drop": [0.0, 0.1, 0.2, 0.3],
        "sampling.guidance": GUIDANCES,
    }

    embedder: EmbedderSettings = EmbedderSettings()
    adapter: AdapterSettings = AdapterSettings()
    filter: FilterSettings = FilterSettings()

    def shortened(self, share: float) -> Self:
        embedder = self.embedder.changed(training=self.embedder.training.shortened(share))
        training = self.adapter.training.shortened(share)
        adapter = self.adapter.changed(training=training, check_concepts=False)
        return self.changed(embedder=embedder, adapter=adapter)

    def fitting_uses(
        self, counts: Sequence[int], generator: GeneratorSettings
    ) -> list[ComputeCost]:
        adapter = self.adapter.training.compute_cost(generator, sum(counts), ADAPTER_SHARE)
        return [self.embedder.compute_cost(sum(counts)), adapter]

    def rendering_uses(self, generator: GeneratorSettings, sampling: Sampling) -> list[ComputeCost]:
        scorers = filter(None, (self.embedder.backbone, self.filter.clip))
        return [*super().rendering_uses(generator, sampling), *(ComputeCost(s, 1) for s in scorers)]


class ProbeSettings(LearnerSettings):
    """Table 13's probe. Its embedder is SCA's, but for the backbone."""

    search_space: ClassVar[SearchSpace] = {
        "embedder.training.learning_rate": RATES,
        "training.learning_rate": RATES,
    }

    embedder: EmbedderSettings = EmbedderSettings()
    views: PositiveInt = 4
    """Augmented views of each image whose features the linear layer trains on."""
    training: Recipe = Recipe(epochs=50, min_steps=500, batch_size=256, learning_rate=1e-2)

    @property
    def backbone(self) -> EncoderSettings:
        return self.embedder.backbone

    def training_uses(self, images: int) -> list[ComputeCost]:
        return [self.embedder.compute_cost(images), ComputeCost(self.backbone, self.views * images)]
