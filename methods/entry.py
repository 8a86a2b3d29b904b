"""How a method is named to the registry: by pointing at its code, without importing it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal

from methods.settings import Settings

Kind = Literal["mixer", "synthesizer", "learner", "rebalancer"]
METHODS: tuple[Kind, ...] = ("mixer", "synthesizer", "learner")
"""The kinds that `--methods` takes."""
MORE_REAL, ZERO_SHOT = "more-real", "zero-shot"


@dataclass(frozen=True, kw_only=True)
class Entry:
    name: str
    title: str
    """The name in tables."""
    kind: Kind
    summary: str
    target: str
    """`module:Class`, which implements the contract of its kind."""
    settings: str | type[Settings] = Settings
    """Its settings' class, or `module:Class`. That module should not import torch."""
    aliases: tuple[str, ...] = ()
    uses_generator: bool = False
    uses_prompts: bool = False
    uses_captions: bool = False
    """No model is loaded to write text that a method does not read."""
    fitted_by: str | None = None
    """The target of another method, whose `fit` serves this one too."""
    keeps_base: bool = False
    """Whether its own base is part of what it is, so that `same_base` leaves it."""
    folder: Path | None = None
    """Where its images are, if another tool made them."""
    inherits: tuple[str, ...] = ()
    """Another method's name, then which of its settings this one starts from: all, if none."""
    changes: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """What it changes in those."""
    hooks: frozenset[str] = frozenset({"mix"})
    """For a training rule, which is of the kind `mixer`: the parts of training that it changes."""
    needs_clip: Literal["any", "vit"] | None = None
    """Whether it runs on the run's CLIP backbones, and on no others."""
    parts: tuple[Entry, ...] = ()
    """For a combination such as `sca+lift`, its methods. All else here is its first one's."""

    @property
    def members(self) -> tuple[Entry, ...]:
        return self.parts or (self,)

    @property
    def lead(self) -> Entry:
        """The method whose settings and pool are this one's."""
        return self.members[0]

    @property
    def learner(self) -> Entry | None:
        return next((entry for entry in self.members if entry.kind == "learner"), None)

    @property
    def rules(self) -> list[Entry]:
        return [entry for entry in self.members if entry.kind == "mixer" and entry.hooks]

    @property
    def renders(self) -> bool:
        """Whether it makes its own images. The harness finds those of the other synthesizers."""
        return self.kind == "synthesizer" and not self.folder and self.lead.name != MORE_REAL

    def settings_class(self) -> type[Settings]:
        return resolve_name(self.settings) if isinstance(self.settings, str) else self.settings
