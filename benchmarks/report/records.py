"""One JSON file for each trial. Tables and MLflow are derived from these."""

from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from pydantic import BaseModel

from benchmarks.files import write_text


class Record(BaseModel, frozen=True):
    format: Literal[1] = 1
    id: str
    """The hash of all that the result depends on."""
    suite: str
    dataset: str
    profile: str
    method: str
    backbone: str
    rebalance: str | None
    seed: int
    metrics: dict[str, float | None]
    """In percent; null where undefined."""
    classes: dict[str, list[Any]]
    """Columns with a row for each class: `name`, `group`, `real`, `synthetic`, `kept`, `top1`."""
    settings: dict[str, Any]
    provenance: dict[str, Any]
    cost: dict[str, Any]

    @property
    def name(self) -> str:
        parts = (self.method, self.rebalance, self.backbone, f"seed{self.seed}")
        return "_".join(filter(None, parts))

    def save(self, out: Path) -> "Record":
        """Returns the record as it is stored: one that is already there stays as it is."""
        name = f"{self.suite}_{self.dataset}_{self.profile}_{self.name}_{self.id[:10]}.json"
        path = out / "records" / quote(name, safe="")
        if not path.exists():
            write_text(path, self.model_dump_json() + "\n")
        return read_record(path)


def read_record(path: Path) -> Record:
    return Record.model_validate_json(path.read_bytes())
