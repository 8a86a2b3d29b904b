"""DiffuseMix's settings, with its authors' values as defaults."""

from typing import Annotated, ClassVar

from pydantic import Field

from methods.errors import InputError
from methods.search import GUIDANCES, SearchSpace
from methods.settings import (
    ComputeCost,
    GeneratorSettings,
    PoolRule,
    Sampling,
    Share,
    SynthesizerSettings,
    refuse_guidance_interval,
)


class DiffuseMixSettings(SynthesizerSettings):
    after_fit = frozenset({"styles", "image_guidance", "fractal_share"})
    search_space: ClassVar[SearchSpace] = {
        "image_guidance": [1.0, 1.5, 2.0],
        "fractal_share": [0.0, 0.1, 0.2, 0.3],
        "sampling.guidance": GUIDANCES,
    }

    authors: PoolRule | None = PoolRule(multiplier=9, spread="per_image")
    styles: Annotated[tuple[str, ...], Field(min_length=1)] = (
        *("Autumn", "snowy", "watercolor art", "sunset", "rainbow"),
        *("aurora", "mosaic", "ukiyo-e", "a sketch with crayon"),
    )
    image_guidance: Annotated[float, Field(ge=1)] = 1.5
    fractal_share: Share = 0.2

    def rendering_uses(self, generator: GeneratorSettings, sampling: Sampling) -> list[ComputeCost]:
        return [ComputeCost(generator, 3 * sampling.steps)]

    def check(self, generator: GeneratorSettings, sampling: Sampling) -> None:
        refuse_guidance_interval(sampling)
        if generator.library != "instruct_pix2pix":
            raise InputError(
                "it needs InstructPix2Pix, which has no miniature. Use --profile gpu or paper"
            )
