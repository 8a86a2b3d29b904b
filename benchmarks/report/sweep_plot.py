"""Figure 4: accuracy against K, and against P."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import mean, stdev

from matplotlib.figure import Figure

from benchmarks.report.records import Record
from benchmarks.report.table import Rows
from benchmarks.suites.catalogue import METRICS
from benchmarks.suites.settings import PoolSettings

AXES = {
    "multiplier": "K: synthetic images for each real one",
    "synthetic_fraction": "P: share of a batch",
}


def draw_sweep(title: str, rows: Rows, usual: PoolSettings, path: Path) -> None:
    """A point with a failed seed is left out."""
    complete = [[r for r in seeds if r] for seeds in rows.values() if all(seeds)]
    figure = Figure((9, 3.8), layout="constrained")
    figure.suptitle(title, fontsize=9, parse_math=False)
    panels = figure.subplots(1, 2, sharey=True)
    for panel, varied, held in zip(panels, AXES, reversed(AXES), strict=True):
        lines: dict[tuple[str, str | None, str], dict[float, Sequence[Record]]] = defaultdict(dict)
        for records in complete:
            first, pool = records[0], records[0].settings.get("pool")
            if pool and pool[held] == getattr(usual, held):
                lines[first.backbone, first.rebalance, first.method][pool[varied]] = records
        for (backbone, rebalance, method), points in lines.items():
            for records in complete:
                first = records[0]
                if (first.backbone, first.rebalance, first.method) == (
                    backbone,
                    rebalance,
                    "vanilla",
                ):
                    points[0] = records
            xs = sorted(points)
            values = [[r.metrics[r.headline] or 0.0 for r in points[x]] for x in xs]
            spread = [stdev(own) if len(own) > 1 else 0 for own in values]
            label = " · ".join(filter(None, (method, rebalance, backbone))).replace("$", r"\$")
            panel.errorbar(xs, list(map(mean, values)), spread, marker="o", capsize=3, label=label)
            panels[0].set_ylabel(f"{METRICS[points[xs[0]][0].headline]} (%)")
        panel.set_xlabel(f"{AXES[varied]} ({AXES[held][0]} = {getattr(usual, held):g})")
        if lines:
            panel.legend(fontsize=8)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=130)
