"""IP-Adapter's settings, with its authors' values as defaults."""

from typing import ClassVar

from methods.errors import InputError
from methods.search import GUIDANCES, SearchSpace
from methods.settings import (
    GeneratorSettings,
    ModelSettings,
    NonNegative,
    Sampling,
    SynthesizerSettings,
    refuse_guidance_interval,
)


class IpAdapterSettings(SynthesizerSettings):
    after_fit = frozenset({"scale", "negative_prompt"})
    search_space: ClassVar[SearchSpace] = {
        "scale": [0.3, 0.5, 0.7, 1.0],
        "sampling.guidance": GUIDANCES,
    }

    adapter: ModelSettings | None = None
    """Its `files` are the adapter's weights, then its image encoder's."""
    scale: NonNegative = 0.5
    """The authors' advice where there is a text prompt too."""
    negative_prompt: str = "monochrome, lowres, bad anatomy, worst quality, low quality"

    def check(self, generator: GeneratorSettings, sampling: Sampling) -> None:
        super().check(generator, sampling)
        refuse_guidance_interval(sampling)
        if not (self.adapter and len(self.adapter.files) == 2):
            raise InputError(
                "it needs a pre-trained adapter and its image encoder, of which there is no "
                "miniature. Use --profile gpu or paper"
            )
