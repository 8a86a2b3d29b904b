"""GIF's settings, with the values of DiffDA-Eval's version as defaults."""

from typing import Annotated, ClassVar

from pydantic import Field, PositiveFloat

from methods.search import SearchSpace
from methods.settings import (
    ComputeCost,
    EditSettings,
    EncoderSettings,
    GeneratorSettings,
    Sampling,
    Strengths,
)


class GifSettings(EditSettings):
    after_fit = EditSettings.after_fit | {"variants", "step_size", "radius"}
    search_space: ClassVar[SearchSpace] = {
        **EditSettings.search_space,
        "radius": [0.1, 0.2, 0.4, 0.8],
    }

    strengths: Strengths = (0.1,)
    clip: EncoderSettings = EncoderSettings(
        library="open_clip", model="timm/vit_base_patch32_clip_224.openai", size=224
    )
    variants: Annotated[int, Field(ge=2)] = 5
    """How many changes of a latent are pushed apart."""
    step_size: PositiveFloat = 0.1
    radius: PositiveFloat = 0.8
    """The most by which any value of the latent may move."""

    def rendering_uses(self, generator: GeneratorSettings, sampling: Sampling) -> list[ComputeCost]:
        """Each variant is decoded, which takes about one and a half passes of the U-Net."""
        (editing,) = super().rendering_uses(generator, sampling)
        steering = self.variants + 2  # One of them goes backwards too.
        return [
            ComputeCost(generator, editing.passes + 1.5 * steering),
            ComputeCost(self.clip, steering),
        ]
