"""How a stage is told which method to run."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from methods.settings import Settings


@dataclass(frozen=True)
class MethodRef:
    """A stage that is given one depends on these settings and on the source of `target`."""

    target: str
    settings: Settings

    def build(self, *arguments: Any) -> Any:
        return resolve_name(self.target)(self.settings, *arguments)
