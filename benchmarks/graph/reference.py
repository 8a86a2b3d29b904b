"""How a stage is told which method to run."""

import pickle
from dataclasses import dataclass
from typing import Any

from methods.loading import is_file, resolve
from methods.settings import Settings


@dataclass(frozen=True)
class MethodRef:
    """A stage that is given one depends on these settings and on the source of `target`."""

    target: str
    settings: Settings

    def build(self, *arguments: Any) -> Any:
        return resolve(self.target)(self.settings, *arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, (self.target, pickle.dumps(self.settings))


def _arrive(target: str, settings: bytes) -> MethodRef:
    """A worker must load a user's file before it can know the settings that the file defines."""
    if is_file(target):
        resolve(target)
    return MethodRef(target, pickle.loads(settings))
