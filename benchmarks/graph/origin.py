"""What made a stage's output, kept beside it and beside its checkpoints."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from benchmarks.files import write_text
from benchmarks.graph.code import Code
from benchmarks.graph.seal import ORIGIN


class Origin(BaseModel, frozen=True):
    release: str
    code: Mapping[str, str]
    """Each definition's digest, by `module:name`."""
    libraries: Mapping[str, str]
    inputs: Sequence[str]
    """The keys of the outputs that it was made from."""
    is_costly: bool
    """Whether its kind is costly at full size, however long this one took."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / ORIGIN).read_bytes())

    def write(self, folder: Path) -> None:
        write_text(folder / ORIGIN, self.model_dump_json())

    def changes(self, code: Code) -> list[str]:
        """What differs in `code`: libraries, then definitions that are edited, new or gone."""
        libraries = [
            f"{name} {self.libraries[name]} (now {now})"
            for name, now in code.libraries.items()
            if self.libraries.get(name, now) != now
        ]
        before, after = set(self.code.values()), set(code.parts.values())
        new = {name for name, own in code.parts.items() if own not in before}
        gone = {name for name, own in self.code.items() if own not in after}
        return [*libraries, *sorted(new | gone)] or ["what its code imports"]
