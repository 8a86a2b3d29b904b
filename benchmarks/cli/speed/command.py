"""`speed`: runs the races, and makes their table."""

import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any

from rich.console import Console
from typer import Option

from benchmarks.api.folders import writable_file
from benchmarks.cli.options import Assignments, DataRoot, DatasetName
from benchmarks.datasets.catalogue import find_dataset, open_dataset
from benchmarks.datasets.custom.listing import OwnData
from benchmarks.engine.machine import has_gpu
from benchmarks.engine.photos import Photos
from benchmarks.files import write_json
from benchmarks.reporting.formats import terminal
from benchmarks.reporting.table import Cell, Table
from methods.errors import InputError, choose, comma_separated, plain
from methods.workspace import working_in

if TYPE_CHECKING:
    from benchmarks.cli.speed.race import Lap, Race

RACES = {
    "adapter": "generating:adapter_training",
    "text-to-image": "generating:text_to_image",
    "image-to-image": "generating:image_to_image",
    "classifier": "classifying:classifier_training",
    "input": "classifying:input_pipeline",
    "inversion": "generating:textual_inversion",
    "own-photos": "commands:own_photos",
    "predict": "commands:prediction",
    "suite": "suites:fine_tuned",
    "frozen-suite": "suites:frozen",
    "scaling": "harness:scaling",
    "memory": "harness:large_pool",
}
AT_FULL_SIZE = list(RACES)[:5]
Row = dict[str, Any]


def speed(
    work: Annotated[str, Option(metavar="A,B", help="Only these races. [default: all]")] = "",
    size: Annotated[str, Option(help="small, large, or sdxl for a GPU.")] = "small",
    dataset: DatasetName = "aviary",
    data_root: DataRoot = Path("data"),
    rounds: Annotated[int, Option(min=1, help="Of the short races; the best lap counts.")] = 2,
    assignments: Assignments = None,
    file: Annotated[Path | None, Option("--json", help="Also write the rows here.")] = None,
) -> None:
    """Time our code beside official-style and well-configured baselines."""
    names = [choose("work", name, RACES) for name in comma_separated(work)]
    entry, file = find_dataset(dataset), file and writable_file(file)
    if plain(size) == "sdxl" and not has_gpu():
        raise InputError("--size sdxl needs a GPU. Use small or large.")

    from benchmarks.cli.speed.timing import run_race
    from benchmarks.cli.speed.workload import Workload, find_size
    from benchmarks.reporting.measuring import peak_flops

    (size, chosen), rows = find_size(size), list[Row]()
    console = Console(file=sys.stderr, markup=False, highlight=False)
    with tempfile.TemporaryDirectory(prefix="sca-bench-") as name:
        folder, full_size = Path(name), size == "sdxl"
        data = open_dataset(entry, data_root, OwnData(), Photos(folder), False)
        load = Workload(chosen, data, folder, full_size, assignments or [])
        whole = replace(load.machine, slots=1, threads=load.cores)
        peak, where = peak_flops(whole), {"size": size, "dataset": entry.name, **whole.describe()}
        with working_in(load.workspace):
            for race_name in names or (AT_FULL_SIZE if full_size else RACES):
                race = resolve_name(f"benchmarks.cli.speed.{RACES[race_name]}")(load)
                laps = run_race(race, rounds, folder, partial(_announce, console, race))
                rows += [row | where for row in _rows(race, laps, peak)]
                if file:  # It is written after each race, since the whole takes long.
                    write_json(file, rows)
    print(terminal([speed_table(rows)]), end="")


def _announce(console: Console, race: Race, side: str, lap: Lap) -> None:
    said = f"{race.work}, {side}: {lap.seconds:.1f} s, {lap.rate:.4g} {race.unit} a second"
    console.print(said, style="dim", soft_wrap=True)


def _rows(race: Race, laps: Mapping[str, Lap], peak: float) -> Iterator[Row]:
    from benchmarks.cli.speed.race import OURS, row

    for work, side in {race.work: OURS, **{name: name for name in race.also}}.items():
        for rival in race.rivals:
            ours, theirs = laps[side], laps[rival.name]
            more = {"unit": race.unit, "rate": ours.rate, "baseline_rate": theirs.rate}
            if "peak_gib" in ours.facts:
                more |= {
                    "peak_gib": ours.facts["peak_gib"],
                    "baseline_peak_gib": theirs.facts["peak_gib"],
                }
            if race.flop:
                more["matrix_share"] = round(ours.rate * race.flop / peak, 3)
            yield row(work, rival.name, ours.rate / theirs.rate, rival.target, **more)
    yield from race.more(laps)


def speed_table(rows: Sequence[Row]) -> Table:
    def amount(row: Row, prefix: str) -> Cell:
        if rate := row.get(f"{prefix}rate"):
            if row["unit"] in ("runs", "suites"):
                return Cell(f"{1 / rate:,.0f} s")
            return Cell(f"{rate:,.{2 if rate < 100 else 0}f} {row['unit']}/s")
        units = {f"{prefix}seconds": "s", f"{prefix}ms": "ms", f"{prefix}gib": "GiB"}
        return Cell("".join(f"{row[key]} {unit}" for key, unit in units.items() if key in row))

    def cells(row: Row) -> list[Cell]:
        return [amount(row, ""), amount(row, "baseline_"), Cell(f"{row['ratio']:.2f}")]

    first = rows[0]
    title = f"Speed at size {first['size']} on {first['dataset']}: {first['processor']}, "
    title += f"{first['threads']} threads, {first['precision']}"
    notes = dict.fromkeys(
        f"{row['work']}: {row['matrix_share']:.0%} of the matrix rate, {row['peak_gib']} GiB."
        for row in rows
        if {"matrix_share", "peak_gib"} <= row.keys()
    )
    body = [((row["work"], row["baseline"]), cells(row)) for row in rows]
    return Table(title, ("Work", "Against"), ("Ours", "Theirs", "Ratio"), body, list(notes))
