"""The settings of cut-and-paste."""

from collections.abc import Sequence
from typing import Annotated, ClassVar

from pydantic import Field, PositiveFloat, PositiveInt

from methods.errors import InputError
from methods.search import SearchSpace
from methods.settings import (
    ComputeCost,
    EncoderSettings,
    GeneratorSettings,
    Sampling,
    SynthesizerSettings,
)


class CutPasteSettings(SynthesizerSettings):
    after_fit = frozenset({"threshold", "softness"})
    search_space: ClassVar[SearchSpace] = {
        "threshold": [0.0, 0.2, 0.4, 0.6],
        "softness": [0.1, 0.3, 0.6],
    }

    encoder: EncoderSettings = EncoderSettings(
        library="transformers", model="facebook/dinov2-small", size=224
    )
    backgrounds: PositiveInt = 256
    """The most training photos that the clusters are found in, and that give a background."""
    threshold: Annotated[float, Field(ge=-1, le=1)] = 0.2
    """The objectness at the mask's edge. A higher one leaves less halo, and cuts off more."""
    softness: PositiveFloat = 0.3
    """The range of objectness over which the object fades out."""

    def fitting_uses(
        self, counts: Sequence[int], generator: GeneratorSettings
    ) -> list[ComputeCost]:
        return [ComputeCost(self.encoder, min(sum(counts), self.backgrounds))]

    def check(self, generator: GeneratorSettings, sampling: Sampling) -> None:
        if self.encoder.library != "transformers":
            raise InputError("its encoder must be a ViT of the transformers library, as DINOv2 is")
