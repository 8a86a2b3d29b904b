"""The results with a row for each trial, for spreadsheets and data frames."""

import csv
import io
from collections.abc import Sequence
from typing import Any

from benchmarks.files import inert
from benchmarks.reporting.comparison import imbalance_of, shots_of
from benchmarks.reporting.experiments import Experiment

NAMES = ("suite", "dataset", "profile", "method", "rebalance", "backbone", "seed")


def trial_rows(experiments: Sequence[Experiment]) -> list[dict[str, Any]]:
    """The trials that the tables are made of. Every row has every column, perhaps as None."""
    rows = [(one, row) for one in experiments for row in one.rows]
    trials = [(one, row, row.records[seed]) for one, row in rows for seed in row.seeds]
    metrics = dict.fromkeys(name for _, _, record in trials for name in record.metrics)
    return [
        {
            **{name: getattr(record, name) for name in NAMES},
            "shots": shots_of(experiment),
            "imbalance": imbalance_of(experiment),
            "pool_multiplier": record.settings.get("pool", {}).get("multiplier"),
            "synthetic_fraction": record.settings.get("pool", {}).get("synthetic_fraction"),
            "score_on": record.score_on,
            **{name: record.metrics.get(name) for name in metrics},
            "seconds": round(sum(record.cost["seconds"].values()), 1),
            "headline": record.headline,
            "table": experiment.title,
            "row": row.label,
            "error": record.error,
            "id": record.id,
        }
        for experiment, row, record in trials
    ]


def tidy_csv(experiments: Sequence[Experiment]) -> str:
    rows = trial_rows(experiments)
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    for cells in (rows[0], *(row.values() for row in rows)):
        writer.writerow(inert(cell) if isinstance(cell, str) else cell for cell in cells)
    return text.getvalue()
