"""The conventional protocol: the whole training split."""

from typing import ClassVar

from benchmarks.suites.suite import Protocol
from benchmarks.suites.tree import Tree
from methods.settings import Settings


class Conventional(Protocol[Settings]):
    name = "conventional"
    title = "Conventional accuracy (%)"
    summary = "The whole training split, end to end (Table 1)"
    overrides: ClassVar[Tree] = {"pool": {"floor": 1}}
