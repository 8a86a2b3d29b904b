"""The small files that stages leave for records. They are read without torch."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from benchmarks.files import write_json
from benchmarks.stages.metrics import Scores


@dataclass(frozen=True)
class JsonFile[T]:
    name: str
    form: TypeAdapter[T]

    def write(self, folder: Path, value: T) -> None:
        write_json(folder / self.name, self.form.dump_python(value))

    def read(self, folder: Path) -> T:
        return self.form.validate_json((folder / self.name).read_bytes())


SCORES = JsonFile("scores.json", TypeAdapter(Scores))
LOSSES = JsonFile("losses.json", TypeAdapter(list[float]))
COUNTS = JsonFile("counts.json", TypeAdapter(dict[str, list[int]]))
"""A pool's `synthetic` and `kept` images in each class."""
MEASURED = JsonFile("measured.json", TypeAdapter(dict[str, float | str]))
"""Each metric's value, or the reason why it has none."""
