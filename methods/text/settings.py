"""Where generation prompts come from."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from methods.settings import Settings, TextModelSettings
from methods.text.scenes import Setting

KEYS = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY"}


class Endpoint(Settings):
    """A hosted language model. Its key is read from the environment, and never stored."""

    operational = frozenset({"concurrency", "retries", "timeout"})

    api: Literal["anthropic", "openai"]
    model: str
    url: str | None = None
    """None is the client's own default."""
    concurrency: PositiveInt = 8
    retries: NonNegativeInt = 8
    """How often a request that fails or is rate-limited is repeated, with growing pauses."""
    timeout: PositiveFloat = 120

    @model_validator(mode="after")
    def _url_holds_no_secret(self) -> Self:
        parts = urlsplit(self.url or "https://default")
        if parts.scheme not in ("http", "https") or "@" in parts.netloc or parts.query:
            raise ValueError(
                "url must start with http:// or https:// and hold no user name or query, since "
                f"records keep it. Put the key in {KEYS[self.api]}"
            )
        return self


class PromptSettings(Settings):
    """The first of `file`, `endpoint` and `local` that is set; with none, the built-in scenes."""

    file: Path | None = None
    endpoint: Endpoint | None = None
    local: TextModelSettings | None = None
    per_class: PositiveInt | None = None
    """The most that a language model writes for a class. None is one for each image."""
    scenes: Setting | None = None
    """Which built-in scenes. None is the dataset's or, for your own, those of the meta-class."""

    def wanted(self, counts: Sequence[int]) -> list[int]:
        """How many prompts are written for classes with so many images to make."""
        return [min(count, self.per_class or count) for count in counts]

    @property
    def writer(self) -> Endpoint | TextModelSettings | None:
        return None if self.file else self.endpoint or self.local
