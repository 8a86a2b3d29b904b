"""What `doctor` prints, and the report and the sheet that it writes."""

import platform
import shutil
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil
from PIL import Image, ImageDraw, ImageFont
from rich.filesize import decimal

from benchmarks import __version__
from benchmarks.api.doctor.run import Doctor
from benchmarks.api.reproduce import runs_of_table
from benchmarks.engine.code import library_versions
from benchmarks.engine.failures import without_secrets
from benchmarks.files import write_text
from benchmarks.reporting.formats import markdown
from benchmarks.reporting.outline import COST_COLUMNS, cost_cells, cost_note, needs_of
from benchmarks.reporting.paper_layouts import layouts
from benchmarks.reporting.rates import Rate, Rates
from benchmarks.reporting.table import UNDEFINED, Cell, Table
from methods import hardware
from methods.errors import InputError

REPORT, SHEET = "doctor.md", "doctor.png"
TILE, MARGIN = 256, 220


def rates_of(doctor: Doctor) -> Rates:
    described = doctor.machine.describe()
    where = f"{described['processor']} in {described['precision']}"
    if doctor.machine.device == "cpu":
        where += f", threads: {described['threads']}"
    return Rates(machine=where, rates=doctor.rates)


def tables_of(doctor: Doctor, rates: Rates) -> list[Table]:
    memory = "Peak GPU memory" if doctor.machine.device == "cuda" else "Peak memory"
    rows, notes = [], list[str]()
    for found in doctor.findings:
        peak = Cell(decimal(found.peak_bytes)) if found.peak_bytes else UNDEFINED
        outcome = Cell("FAILED" if found.problem else "ok")
        rows.append(((found.name,), [outcome, Cell(f"{found.seconds:.0f}"), peak]))
        notes += (f"{found.name}: {text}" for text in (*found.facts, found.problem) if text)
    title = f"Profile {doctor.profile} on {rates.machine}"
    checks = Table(title, ("Check",), ("Result", "Seconds", memory), rows, notes)
    return (
        [checks, _rates_table(rates.rates), _paper_costs(doctor, rates)]
        if rates.rates
        else [checks]
    )


def _rates_table(rates: Sequence[Rate]) -> Table:
    rows = []
    for key, rate in {rate.key: rate for rate in rates}.items():
        model = Path(key.model).name + (f" at {key.size} px" if key.size else "")
        use = "training" if key.is_training else "inference"
        names = (model, ", ".join(filter(None, (key.method.rpartition(":")[2], use))))
        rows.append((names, [Cell(f"{1 / rate.seconds:,.1f}"), Cell(decimal(rate.peak_bytes))]))
    note = (
        "A pass takes one image through a network, or one token through a language model. Training "
        "on an image counts as three, and a guided sampling step as two."
    )
    return Table("Measured rates", ("Model", "Use"), ("Passes a second", "Memory"), rows, [note])


def _paper_costs(doctor: Doctor, rates: Rates) -> Table:
    rows, unmeasured, notes = [], list[str](), []
    for name, layout in layouts().items():
        try:
            runs, _ = runs_of_table(
                layout, doctor.profile, [0], file=doctor.file, assignments=doctor.assignments
            )
        except InputError as error:
            rows.append(((name,), [UNDEFINED] * len(COST_COLUMNS)))
            notes.append(f"{name}: {error}")
            continue
        needs = [needs_of(run, method) for run in runs for method in run.methods]
        cells, missing = cost_cells(needs, rates, seeds=1)
        rows.append(((name,), cells))
        unmeasured += missing
    notes.insert(0, cost_note(rates, unmeasured))
    return Table("One seed of each of the paper's tables", ("Table",), COST_COLUMNS, rows, notes)


def write_report(doctor: Doctor, tables: Sequence[Table], out: Path) -> Path:
    libraries = ", ".join(f"{name} {number}" for name, number in library_versions().items())
    facts = [
        f"sca-bench {__version__}, Python {platform.python_version()}, {platform.platform()}",
        libraries,
        f"Main memory: {decimal(psutil.virtual_memory().total)}",
        f"GPU memory: {decimal(hardware.memory())}",
        f"Free disk at the cache: {decimal(shutil.disk_usage(doctor.cache).free)}",
        f"Settings: {doctor.file or 'no file'}; {list(doctor.assignments)}",
        *(f"{name}: {revision}" for name, revision in doctor.models.items()),
    ]
    logs = (f"{found.name}:\n{found.log}" for found in doctor.findings if found.log)
    # Indented, all of it stays text.
    blocks = (textwrap.indent(text, "    ") for text in ("\n".join(facts), *logs))
    write_text(out / REPORT, without_secrets("\n\n".join([markdown(tables), *blocks]) + "\n"))
    return out / REPORT


def write_sheet(rows: Mapping[str, Sequence[Image.Image]], out: Path) -> Path:
    width = MARGIN + TILE * max(map(len, rows.values()))
    sheet = Image.new("RGB", (width, TILE * len(rows)), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for row, (title, images) in enumerate(rows.items()):
        pen.text((8, TILE * row + 8), textwrap.fill(title, 26), "black", font)
        for column, image in enumerate(images):
            sheet.paste(image.resize((TILE, TILE)), (MARGIN + TILE * column, TILE * row))
    sheet.save(out / SHEET)
    return out / SHEET
