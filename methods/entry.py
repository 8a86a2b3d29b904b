"""How a method is named to the registry: by pointing at its code, without importing it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any, Literal

from methods.settings import Settings

Kind = Literal["mixer", "synthesizer", "learner", "rebalancer"]
METHODS: tuple[Kind, ...] = ("mixer", "synthesizer", "learner")
"""The kinds that `--methods` takes."""


@dataclass(frozen=True, kw_only=True)
class Entry:
    name: str
    title: str
    """The name in tables."""
    kind: Kind
    summary: str
    target: str
    """`module:Class`, which implements the contract of its kind."""
    settings: str = "methods.settings:Settings"
    """`module:Class` of its settings. That module should not import torch."""
    aliases: tuple[str, ...] = ()
    uses_generator: bool = False
    uses_text: bool = False
    """Whether it reads captions and prompts. If not, no model is loaded to write them."""
    inherits: tuple[str, ...] = ()
    """Another method's name, then which of its settings this one starts from: all, if none."""
    changes: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """What it changes in those."""

    def settings_class(self) -> type[Settings]:
        return resolve_name(self.settings)
