"""One JSON file for each trial. Tables, the report and MLflow are derived from these."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from benchmarks.engine.code import digest
from benchmarks.files import file_name, write_json, write_text
from benchmarks.reporting.history import now
from benchmarks.suites.registry import recorded_suite
from methods.built_in import BUILT_IN
from methods.errors import InputError

RECORDS, FAILURES, DAMAGED, USED = "records", "failures", "damaged", "used.json"
TITLES = {entry.name: entry.title for entry in BUILT_IN}
NUMBERS = {"metrics", "classes", "outcomes"}


class Outcomes(BaseModel, frozen=True):
    """Which test images were right, for comparing two trials image by image."""

    strata: list[int]
    """Test images in each class or group, for the stratified bootstrap."""
    hits: str
    """A bit for each image, in Base64."""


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
    """In percent, but for distances, cosines and Vendi; null where undefined."""
    unavailable: dict[str, str] = {}
    """Why a metric could not be measured."""
    headline: str = "top1"
    """The metric by which methods are ranked."""
    error: str | None = None
    """Set in `failures/`, where there are no metrics."""
    log: str | None = None
    """What the stage that failed printed."""
    warnings: list[str] = []
    """Where its stages had to depart from the settings."""
    titles: dict[str, str] = {}
    """Those of its suite, dataset, method and re-balancer."""
    columns: dict[str, str] = {}
    """The heading of each metric in its table. Releases before 0.4.0 stored none."""
    notes: list[str] = []
    method_notes: list[str] = []
    classes: dict[str, list[Any]]
    """Columns with a row for each class, such as `name`, `real` and `top1`."""
    outcomes: Outcomes | None = None
    curve: list[tuple[int, float]] = []
    """The classifier's loss at about a hundred of its steps."""
    settings: dict[str, Any]
    provenance: dict[str, Any]
    cost: dict[str, Any]

    @property
    def point(self) -> str:
        """In a sweep, its K and P."""
        return recorded_suite(self.suite).point(self.settings)

    def title_of(self, part: str) -> str:
        name = getattr(self, part)
        return self.titles.get(part) or (name if part == "dataset" else TITLES.get(name, name))

    @property
    def title(self) -> str:
        title = ", ".join(filter(None, (self.title_of("method"), self.point)))
        return f"{title} + {self.title_of('rebalance')}" if self.rebalance else title

    @property
    def name(self) -> str:
        point = self.point.replace(" = ", "").replace(", ", "_")
        parts = (self.method, point, self.rebalance, self.backbone, f"seed{self.seed}")
        return "_".join(filter(None, parts))

    @property
    def score_on(self) -> str:
        return str(self.settings.get("score_on", "test"))

    @property
    def cell(self) -> str:
        """Which method ran on what, whatever its settings, seed and backbone."""
        return f"{self.suite} {self.dataset} {self.profile} {self.method}"

    @property
    def run_name(self) -> str:
        """What its table, its sheets and its parent run in MLflow are called."""
        scored = "" if self.score_on == "test" else f"-{self.score_on}"
        usual = file_name(f"{self.suite}-{self.dataset}-{self.profile}{scored}")
        return str(self.provenance.get("table", usual))

    @property
    def shots(self) -> int | None:
        shots: int | None = self.settings.get("fewshot", {}).get("shots")
        return shots

    @property
    def file_stem(self) -> str:
        name = file_name(f"{self.suite}_{self.dataset}_{self.profile}_{self.name}", 200)
        return f"{name}_{self.id[:10]}"

    def save(self, out: Path) -> Record:
        """Returns the record as it is stored: a result that is already there stays as it is."""
        path, failure = (out / kind / f"{self.file_stem}.json" for kind in (RECORDS, FAILURES))
        if self.error:
            write_text(failure, self.model_dump_json() + "\n")
            return self
        if path.exists() and self._is_damaged_in(path):
            (out / DAMAGED).mkdir(exist_ok=True)
            path.replace(out / DAMAGED / path.name)
        if not path.exists():
            write_text(path, self.model_dump_json() + "\n")
        failure.unlink(missing_ok=True)
        if (stored := read_record(path))._has_the_numbers_of(self):
            return stored
        # It was made anew and came out differently, as it may under another torch.
        new_id = digest(repr((self.id, self.provenance.get("output"))))
        return self.model_copy(update={"id": new_id}).save(out)

    def _is_damaged_in(self, path: Path) -> bool:
        """Whether the stored file is cut short, or disagrees with the output it was made of."""
        try:
            stored = Record.model_validate_json(path.read_bytes())
        except ValidationError as error:
            return not _is_newer(error)
        same_output = stored.provenance.get("output") == self.provenance.get("output")
        return same_output and not stored._has_the_numbers_of(self)

    def _has_the_numbers_of(self, other: Record) -> bool:
        return self.model_dump_json(include=NUMBERS) == other.model_dump_json(include=NUMBERS)


def _is_newer(error: ValidationError) -> bool:
    return any(problem["loc"] == ("format",) for problem in error.errors())


def read_record(path: Path) -> Record:
    try:
        return Record.model_validate_json(path.read_bytes())
    except ValidationError as error:
        why = "is damaged. Run its command again, or move it away"
        why = "is of a newer release. Upgrade" if _is_newer(error) else why
        raise InputError(f"{path} {why}.") from None


def mark_used(out: Path, records: Iterable[Record]) -> None:
    """A run of older code finds its records cached, and they must count as the latest again."""
    with FileLock(out / f".{USED}.lock"):
        time = now()
        write_json(out / USED, last_used(out) | {record.id: time for record in records})


def last_used(out: Path) -> dict[str, str]:
    """When a run that came to its end last had each record, by the record's id."""
    try:
        return dict(json.loads((out / USED).read_bytes()))
    except FileNotFoundError, ValueError:
        return {}  # Records then count by when they were made.


def table_name(out: Path, record: Record) -> str:
    """Its usual `run_name`, or a longer one if the folder has that name for other data."""
    data = record.provenance["data"]
    for path in (out / RECORDS).glob(f"{record.suite}_*.json"):
        with suppress(InputError):  # A damaged record is mended or named later.
            other = read_record(path)
            if other.run_name == record.run_name and other.provenance.get("data") != data:
                return f"{record.run_name}.{data[:8]}"
    return record.run_name


def read_records(*folders: Path) -> list[Record]:
    """Results and failures, with those of the latest run last. One that is in two counts once."""
    paths, used = dict[Path, Path](), dict[str, str]()
    for out in folders:
        found = [path for kind in (RECORDS, FAILURES) for path in (out / kind).glob("[!.]*.json")]
        if not found:
            raise InputError(
                f"{out} has no {RECORDS}/. Name the folder that `run` wrote with --out."
            )
        paths |= {path.relative_to(out): path for path in found}
        used |= {key: max(time, used.get(key, "")) for key, time in last_used(out).items()}

    def order(record: Record) -> tuple[str, bool, str]:
        # A success removes its failure, so where there are both, the failure came later.
        time = used.get(record.id, record.provenance.get("created", ""))
        return time, bool(record.error), record.id

    return sorted(map(read_record, paths.values()), key=order)
