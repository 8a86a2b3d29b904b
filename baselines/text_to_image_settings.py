"""The text-to-image control's settings."""

from typing import ClassVar

from methods.search import GUIDANCES, SearchSpace
from methods.settings import SynthesizerSettings


class TextToImageSettings(SynthesizerSettings):
    search_space: ClassVar[SearchSpace] = {"sampling.guidance": GUIDANCES}
