"""What an experiment's charts show."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from benchmarks.reporting.experiments import STAND_IN_MARK, Experiment, Row, grouped
from benchmarks.reporting.records import Record
from benchmarks.reporting.svg import Chart, Point
from benchmarks.reporting.table import deviation
from benchmarks.stages.metrics import METRICS

MOST_LINES = 10


def charts(experiment: Experiment) -> list[Chart]:
    rows = [row for row in experiment.rows if not row.has_failed]
    found = [*sweep_charts(experiment), *_gain_by_size(experiment, rows)]
    found += [_fidelity(rows), _cost(experiment, rows)]
    return [replace(chart, order=list(found[-1].series)) for chart in found if chart.series]


def _name(row: Row, rows: Sequence[Row], title: str = "") -> str:
    several = rows[0].first.backbone != rows[-1].first.backbone
    mark = STAND_IN_MARK if row.is_stand_in else ""
    name = (title or row.title) + mark
    return f"{name} · {row.first.backbone}" if several else name


def _point(x: float, row: Row, metric: str) -> Point:
    values = [value or 0.0 for value in row.values(metric)]
    return Point(x, fmean(values), deviation(values) or 0.0)


def _without_point(title: str, record: Record) -> str:
    return title.replace(f", {record.point}", "", 1) if record.point else title


def _is_vanilla_of(record: Record, other: Record) -> bool:
    same_model = (record.backbone, record.rebalance) == (other.backbone, other.rebalance)
    return record.method == "vanilla" and same_model


def sweep_charts(experiment: Experiment) -> Iterator[Chart]:
    """Figure 4. Vanilla is the point where K or P is 0."""
    rows = [row for row in experiment.rows if not row.has_failed]
    axes = {"multiplier": "K", "synthetic_fraction": "P"}
    points, metric = [row for row in rows if row.first.point], experiment.first.headline
    for varied, held in zip(axes, reversed(axes), strict=True) if points else ():
        # The usual value of the other is the one with the most points.
        by_value = grouped(points, lambda row, key=held: row.first.settings["pool"][key])  # type: ignore[misc]
        usual = max(by_value, key=lambda value: len(by_value[value]))
        series = {}
        lines = grouped(
            by_value[usual], lambda r: (r.first.backbone, r.first.method, r.first.rebalance)
        )
        for line in lines.values():
            first = line[0].first
            start = next((r for r in rows if _is_vanilla_of(r.first, first)), None)
            marks = [_point(row.first.settings["pool"][varied], row, metric) for row in line]
            if start:
                marks.append(_point(0, start, metric))
            series[_name(line[0], rows, _without_point(first.title, first))] = sorted(marks)
        title = f"Accuracy against {axes[varied]}, at {axes[held]} = {usual:g}"
        yield Chart(title, axes[varied], METRICS[metric].title, series, joined=True)


def _gain_by_size(experiment: Experiment, rows: Sequence[Row]) -> Iterator[Chart]:
    series: dict[str, list[Point]] = {}
    for row in (row for row in rows if not row.first.rebalance and not row.first.point):
        if not (vanilla := experiment.reference(row, "vanilla")):
            continue
        gains = []
        for seed in row.records.keys() & vanilla.records.keys():
            ours, plain = row.records[seed].classes, vanilla.records[seed].classes
            classes = zip(ours["real"], ours["top1"], plain["top1"], strict=True)
            gains += [(size, a - b) for size, a, b in classes if size and None not in (a, b)]
        octaves = grouped(gains, lambda pair: int(pair[0]).bit_length())
        if len(octaves) > 1 and len(series) < MOST_LINES:
            series[_name(row, rows)] = sorted(
                Point(*np.mean(pairs, axis=0).tolist()) for pairs in octaves.values()
            )
    title, x_label = "Gain over Vanilla against class size", "Real images in the class"
    yield Chart(title, x_label, "Top-1 points", series, joined=True, log_x=True)


def _fidelity(rows: Sequence[Row]) -> Chart:
    series = {
        _name(row, rows): [_point(diversity, row, "gen_top1")]
        for row in rows
        if (diversity := row.mean("vendi")) is not None and row.mean("gen_top1") is not None
    }
    return Chart(
        "Fidelity against diversity", METRICS["vendi"].title, METRICS["gen_top1"].title, series
    )


def _cost(experiment: Experiment, rows: Sequence[Row]) -> Chart:
    """Each method by itself, and the best with a second stage."""
    metric, series = experiment.first.headline, dict[str, list[Point]]()
    scored = [row for row in rows if row.mean(metric) is not None]
    second = sorted((r for r in scored if r.first.rebalance), key=lambda r: r.mean(metric) or 0)
    for row in (*(row for row in scored if not row.first.rebalance), *second[-1:]):
        name = _name(row, rows, _without_point(row.title, row.first))
        point = _point(max(row.seconds, 0.1), row, metric)
        series.setdefault(name, []).append(point._replace(name=row.label))
    seconds = "Worker-seconds a seed"
    return Chart(
        f"{METRICS[metric].title} against cost", seconds, METRICS[metric].title, series, log_x=True
    )
