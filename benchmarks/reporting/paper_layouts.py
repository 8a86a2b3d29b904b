"""The rows and columns of each of the paper's tables, and the values that it prints."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from methods.errors import choose

Axis = Literal["backbone", "dataset", "method", "metric"]


class PaperLayout(BaseModel, frozen=True, extra="forbid"):
    title: str
    suite: str
    other_suites: dict[str, str] = {}
    """The suite of each dataset that does not run in `suite`."""
    rows: list[Axis]
    columns: list[Axis]
    backbones: list[str] = []
    datasets: list[str]
    methods: list[str]
    """`sca+lws` is a method with a re-balancer."""
    metrics: list[str] = ["top1"]
    average: bool = False
    """Whether a last column is the mean of the others."""
    improvement: bool = False
    """Whether a last row is the second minus the first."""
    published: str = ""
    """A line for each row, as printed, with `|` between the cells."""
    notes: list[str] = []

    def suite_for(self, dataset: str) -> str:
        return self.other_suites.get(dataset, self.suite)

    @property
    def values(self) -> list[list[str]]:
        return [
            [text.strip() for text in line.split("|")]
            for line in self.published.strip().splitlines()
        ]


@cache
def layouts() -> dict[str, PaperLayout]:
    tables = tomllib.loads(Path(__file__).with_name("published.toml").read_text(encoding="utf-8"))
    return {name: PaperLayout.model_validate(table) for name, table in tables.items()}


def find_layout(name: str) -> PaperLayout:
    name = name.replace(" ", "")
    return layouts()[choose("table", f"table{name}" if name.isdecimal() else name, layouts())]
