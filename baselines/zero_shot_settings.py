"""The zero-shot control's settings."""

from typing import Annotated, ClassVar

from pydantic import Field

from methods.search import SearchSpace
from methods.settings import Settings

PROMPT = "a photo of a {class}, a type of {meta}."


class ZeroShotSettings(Settings):
    search_space: ClassVar[SearchSpace] = {
        "prompt": [PROMPT, "a photo of a {class}.", "a close-up photo of a {class}.", "{class}"]
    }

    prompt: Annotated[str, Field(pattern=r"\{class\}")] = PROMPT
    """What CLIP's text tower reads for each class. `{meta}` is its meta-class."""
