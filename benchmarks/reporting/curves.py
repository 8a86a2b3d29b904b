"""A comparison as curves for a paper: accuracy against shots or imbalance, with error bars."""

from collections.abc import Callable
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmarks.reporting.comparison import Comparison, imbalance_of, shots_of
from benchmarks.reporting.experiments import Experiment, grouped
from benchmarks.reporting.table import cell

AXES: dict[str, Callable[[Experiment], float | None]] = {
    "Shots": shots_of,
    "Imbalance": imbalance_of,
}
MARKERS = "osD^vP*X<>"
PANEL_INCHES = (3.4, 2.8)
STYLE = {"text.parse_math": False, "pdf.fonttype": 42, "font.size": 9}
"""Names stay text whatever signs they hold, and fonts are embedded as publishers ask."""


def draw_curves(comparison: Comparison) -> Figure | None:
    """A panel for each backbone and dataset. None if only the datasets differ."""
    columns = comparison.columns
    varied = (name for name, value_of in AXES.items() if len(set(map(value_of, columns))) > 1)
    if not (axis := next(varied, None)):
        return None
    datasets = grouped(range(len(columns)), lambda i: columns[i].first.title_of("dataset"))
    backbones = grouped(comparison.lines, lambda line: line[0])
    labels = list(dict.fromkeys(label for _, label in comparison.lines))
    size = (PANEL_INCHES[0] * len(datasets), PANEL_INCHES[1] * len(backbones) + 0.5)
    figure, handles = Figure(size, layout="constrained"), {}
    panels = figure.subplots(len(backbones), len(datasets), squeeze=False)
    for across, (backbone, lines) in zip(panels, backbones.items(), strict=True):
        for panel, (dataset, indices) in zip(across, datasets.items(), strict=True):
            places = {index: AXES[axis](columns[index]) or 1 for index in indices}
            for line in lines:
                rows = {index: row for index in indices if (row := comparison.lines[line][index])}
                cells = {i: cell(row.values(row.first.headline)) for i, row in rows.items()}
                scored = {i: one for i, one in cells.items() if one.mean is not None}
                number = labels.index(line[1])
                handles[line[1]] = panel.errorbar(
                    [places[index] for index in scored],
                    [one.mean for one in scored.values()],
                    [one.deviation or 0 for one in scored.values()],
                    color=f"C{number}",
                    marker=MARKERS[(number + number // 10) % len(MARKERS)],
                    markersize=4,
                    capsize=2,
                )
            panel.set(xscale="log", xlabel=axis, ylabel=f"{comparison.metric} (%)")
            panel.set_title(f"{dataset}, {backbone}")
            panel.set_xticks(list(places.values()), [f"{place:g}" for place in places.values()])
            panel.minorticks_off()
            panel.grid(alpha=0.3)
    note = f"Profile {columns[0].first.profile}. Bars: standard deviation over seeds."
    options = {"loc": "outside lower center", "ncols": 2 * len(datasets), "frameon": False}
    figure.legend(handles.values(), handles.keys(), title=note, **options)
    return figure


def write_curves(comparison: Comparison, folder: Path) -> list[Path]:
    files = [folder / f"{comparison.name}.{ending}" for ending in ("pdf", "png")]
    with rc_context(STYLE):
        if not (figure := draw_curves(comparison)):
            return []
        for file in files:
            figure.savefig(file, dpi=200)
    return files
