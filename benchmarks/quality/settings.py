"""Which models measure generated images. One that is unset makes its metric n/a."""

from pathlib import Path
from typing import Literal

from pydantic import PositiveInt

from methods.settings import EncoderSettings, Settings


class QualitySettings(Settings):
    protocol: Literal["conventional", "longtail"] = "conventional"
    """Whose split and pools are measured."""
    images: PositiveInt = 10_000
    """A seeded sample of each pool. Vendi depends on its size, so all get the smallest pool's."""
    dreamsim: Path | None = None
    """The folder for DreamSim's weights, which are fetched from its authors' GitHub."""
    vendi: EncoderSettings | None = None
    clip: EncoderSettings | None = None
    expert: EncoderSettings | None = None
    """A timm classifier that knows the dataset's classes. None trains one on the real images."""
