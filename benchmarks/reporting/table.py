"""A table, before it has a format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from benchmarks.stages.metrics import find_metric


@dataclass(frozen=True)
class Cell:
    text: str
    mean: float | None = None
    deviation: float | None = None
    seeds: int | None = None
    is_best: bool = False


MISSING, FAILED, UNDEFINED = Cell("missing"), Cell("failed"), Cell("n/a")


def deviation(values: Sequence[float]) -> float | None:
    """The sample standard deviation. One value has none."""
    return stdev(values) if len(values) > 1 else None


def digits_of(metric: str, in_percent: int = 1) -> int:
    digits = find_metric(metric).digits
    return in_percent if digits is None else digits


def cell(values: Sequence[float | None], metric: str = "", digits: int | None = None) -> Cell:
    """Mean ± standard deviation over seeds."""
    numbers = [value for value in values if value is not None]
    if len(numbers) < len(values):
        return UNDEFINED
    digits = digits_of(metric) if digits is None else digits
    mean, spread = fmean(numbers), deviation(numbers)
    text = f"{mean:.{digits}f}" + ("" if spread is None else f" ± {spread:.{digits}f}")
    return Cell(text, mean, spread, len(numbers))


@dataclass(frozen=True)
class Table:
    title: str
    labels: Sequence[str]
    """The headings of the columns that name a row."""
    columns: Sequence[str]
    rows: Sequence[tuple[Sequence[str], Sequence[Cell]]]
    notes: Sequence[str] = ()
    is_published: bool = False

    @property
    def header(self) -> list[str]:
        return [*self.labels, *self.columns]

    @property
    def lines(self) -> list[list[str]]:
        return self.texts(str, "{}")[1:]

    def texts(self, escape: Callable[[str], str], best: str) -> list[list[str]]:
        """The header and each row as texts. `best` is the format of a cell that is the best."""

        def text_of(one: Cell) -> str:
            return best.format(escape(one.text)) if one.is_best else escape(one.text)

        body = ([*map(escape, names), *map(text_of, cells)] for names, cells in self.rows)
        return [list(map(escape, self.header)), *body]
