"""What the user has said of costly outputs that other code made: `--reuse` and `--redo`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from methods.errors import InputError, choose, plain

ALL = "all"
Choice = Literal["reuse", "redo"]


@dataclass(frozen=True)
class Choices:
    """The kinds of stage after `--reuse` and `--redo`. One that is named goes before `all`."""

    reuse: Sequence[str] = ()
    redo: Sequence[str] = ()

    def __post_init__(self) -> None:
        if both := set(map(plain, self.reuse)) & set(map(plain, self.redo)):
            raise InputError(f"'{min(both)}' is after both --reuse and --redo. Choose one.")

    def of(self, kind: str) -> Choice | None:
        for name in (plain(kind), ALL):
            if name in map(plain, self.reuse):
                return "reuse"
            if name in map(plain, self.redo):
                return "redo"
        return None

    def check(self, kinds: Iterable[str]) -> None:
        valid = [ALL, *sorted(set(kinds))]
        for name in (*self.reuse, *self.redo):
            choose("stage", name, valid)
