"""The report as one HTML file, which loads nothing else."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.files import file_name
from benchmarks.reporting.charts import charts
from benchmarks.reporting.comparison import comparisons
from benchmarks.reporting.experiments import Experiment
from benchmarks.reporting.predictions import confusions_file
from benchmarks.reporting.suite_tables import stand_ins, suite_tables
from benchmarks.reporting.table import Table
from benchmarks.reporting.templates import template
from benchmarks.reporting.verdict import answers


def gallery_file(out: Path, pool: str) -> Path:
    return out / "galleries" / f"{file_name(pool)}.json"


def html(folders: Sequence[Path], experiments: Sequence[Experiment], paper: Sequence[Table]) -> str:
    caveats = stand_ins([row for experiment in experiments for row in experiment.rows])
    parts: dict[str, Any] = {"answers": answers, "tables": suite_tables, "charts": charts}
    parts["galleries"] = partial(_galleries, folders)
    parts["confusions"] = partial(_confusions, folders)
    parts["compared"] = [comparison.table() for comparison in comparisons(experiments)]
    return template("report.html").render(parts, sections=experiments, paper=paper, caveats=caveats)


def _confusions(folders: Sequence[Path], experiment: Experiment) -> Iterator[tuple[str, Any]]:
    """Each row's, from the best row to the worst."""
    metric = experiment.first.headline
    for row in sorted(experiment.rows, key=lambda row: -(row.mean(metric) or 0)):
        files = (confusions_file(out, record) for out in folders for record in row.records.values())
        kept = [json.loads(file.read_bytes()) for file in files if file.exists()]
        if kept and (widest := max(kept, key=lambda one: len(one["seeds"])))["pairs"]:
            seeds = ", ".join(map(str, widest["seeds"]))
            yield f"{row.label} on {row.first.backbone}, seeds {seeds}", widest["pairs"]


def _galleries(folders: Sequence[Path], experiment: Experiment) -> Iterator[tuple[str, Any]]:
    shown = set()
    for record in (row.records[seed] for row in experiment.rows for seed in row.seeds):
        pool = record.provenance.get("pool")
        files = (gallery_file(out, pool) for out in folders) if pool else ()
        if record.method not in shown and (file := next(filter(Path.exists, files), None)):
            shown.add(record.method)
            yield f"{record.title_of('method')}, seed {record.seed}", json.loads(file.read_bytes())
