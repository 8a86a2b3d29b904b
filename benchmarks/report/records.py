"""One JSON file for each trial. Tables and MLflow are derived from these."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from benchmarks.files import file_name, write_text


def sweep_point(multiplier: float, fraction: float) -> str:
    return f"K = {multiplier:g}, P = {fraction:g}"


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
    headline: str = "top1"
    """The metric by which methods are ranked."""
    classes: dict[str, list[Any]]
    """Columns with a row for each class, such as `name`, `real` and `top1`."""
    settings: dict[str, Any]
    provenance: dict[str, Any]
    cost: dict[str, Any]

    @property
    def point(self) -> str:
        """Its K and P, in a sweep."""
        pool = self.suite == "sweep" and self.settings.get("pool")
        return sweep_point(pool["multiplier"], pool["synthetic_fraction"]) if pool else ""

    @property
    def name(self) -> str:
        point = self.point.replace(" = ", "").replace(", ", "_")
        parts = (self.method, point, self.rebalance, self.backbone, f"seed{self.seed}")
        return "_".join(filter(None, parts))

    def save(self, out: Path) -> "Record":
        """Returns the record as it is stored: one that is already there stays as it is."""
        name = file_name(f"{self.suite}_{self.dataset}_{self.profile}_{self.name}", 200)
        path = out / "records" / f"{name}_{self.id[:10]}.json"
        if not path.exists():
            write_text(path, self.model_dump_json() + "\n")
        return read_record(path)


def read_record(path: Path) -> Record:
    return Record.model_validate_json(path.read_bytes())
