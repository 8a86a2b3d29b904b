"""What an experiment's charts show."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from benchmarks.report.experiments import STAND_IN_MARK, Experiment, Row, grouped
from benchmarks.report.svg import Chart, Point
from benchmarks.report.table import deviation
from benchmarks.suites.catalogue import METRICS

MOST_LINES = 10


def charts(experiment: Experiment) -> list[Chart]:
    rows = [row for row in experiment.rows if not row.has_failed]
    found = [
        *sweep_charts(experiment),
        *_gain_by_size(experiment, rows),
        _fidelity(rows),
        _cost(experiment, rows),
    ]
    return [replace(chart, order=list(found[-1].series)) for chart in found if chart.series]


def _name(row: Row, rows: Sequence[Row], title: str = "") -> str:
    several = rows[0].first.backbone != rows[-1].first.backbone
    mark = STAND_IN_MARK if row.is_stand_in else ""
    return (title or row.title) + mark + f" · {row.first.backbone}" * several


def _point(x: float, row: Row, metric: str) -> Point:
    values = [value or 0.0 for value in row.values(metric)]
    return Point(x, fmean(values), deviation(values) or 0.0)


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
        for line in grouped(
            by_value[usual], lambda r: (r.first.backbone, r.first.method, r.first.rebalance)
        ).values():
            first = line[0].first
            start = [
                r
                for r in rows
                if (r.first.method, r.first.backbone, r.first.rebalance)
                == ("vanilla", first.backbone, first.rebalance)
            ]
            own = [(r.first.settings["pool"][varied], r) for r in line]
            name = _name(line[0], rows, first.title.replace(f", {first.point}", ""))
            series[name] = sorted(
                _point(x, row, metric) for x, row in [*((0, r) for r in start[:1]), *own]
            )
        yield Chart(
            f"Accuracy against {axes[varied]}, at {axes[held]} = {usual:g}",
            axes[varied],
            METRICS[metric],
            series,
            joined=True,
        )


def _gain_by_size(experiment: Experiment, rows: Sequence[Row]) -> Iterator[Chart]:
    series: dict[str, list[Point]] = {}
    for row in (row for row in rows if not row.first.rebalance and not row.first.point):
        if not (vanilla := experiment.reference(row, "vanilla")):
            continue
        gains = [
            (size, own - plain)
            for seed in row.records.keys() & vanilla.records.keys()
            for size, own, plain in zip(
                row.records[seed].classes["real"],
                row.records[seed].classes["top1"],
                vanilla.records[seed].classes["top1"],
                strict=True,
            )
            if size and own is not None and plain is not None
        ]
        octaves = grouped(gains, lambda pair: int(pair[0]).bit_length())
        if len(octaves) > 1 and len(series) < MOST_LINES:
            series[_name(row, rows)] = sorted(
                Point(*np.mean(own, axis=0).tolist()) for own in octaves.values()
            )
    yield Chart(
        "Gain over Vanilla against class size",
        "Real images in the class",
        "Top-1 points",
        series,
        joined=True,
        log_x=True,
    )


def _fidelity(rows: Sequence[Row]) -> Chart:
    series = {
        _name(row, rows): [_point(diversity, row, "gen_top1")]
        for row in rows
        if (diversity := row.mean("vendi")) is not None and row.mean("gen_top1") is not None
    }
    return Chart("Fidelity against diversity", METRICS["vendi"], METRICS["gen_top1"], series)


def _cost(experiment: Experiment, rows: Sequence[Row]) -> Chart:
    """Each method by itself, and the best with a second stage."""
    metric, series = experiment.first.headline, dict[str, list[Point]]()
    scored = [row for row in rows if row.mean(metric) is not None]
    second = sorted((r for r in scored if r.first.rebalance), key=lambda r: r.mean(metric) or 0)
    for row in (*(row for row in scored if not row.first.rebalance), *second[-1:]):
        name = _name(
            row, rows, row.title.replace(f", {row.first.point}", "", bool(row.first.point))
        )
        point = _point(max(row.seconds, 0.1), row, metric)
        series.setdefault(name, []).append(point._replace(name=row.label))
    seconds = "A worker's seconds for one seed"
    return Chart(f"{METRICS[metric]} against cost", seconds, METRICS[metric], series, log_x=True)
