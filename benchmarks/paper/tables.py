"""Our results in the shape of one of the paper's tables, and apart from them the published ones."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from statistics import fmean

from benchmarks.datasets.catalogue import DATASETS
from benchmarks.paper.layouts import Axis, Layout
from benchmarks.report.experiments import Experiment, Row, grouped
from benchmarks.report.records import TITLES, Record
from benchmarks.report.suite_tables import row_notes, suite_tables
from benchmarks.report.table import DIGITS, FAILED, MISSING, UNDEFINED, Cell, Table, cell
from benchmarks.suites.catalogue import METRICS

Place = Mapping[Axis, str]
Seeds = dict[int, float] | Cell
"""A value for each seed, or the cell that says why there is none."""
NAMES = {
    **METRICS,
    **TITLES,
    **{entry.name: entry.title for entry in DATASETS.values()},
    **{
        "images": "Training images",
        "fitting_minutes": "Minutes to fit",
        "inat2021": "iNaturalist 2021",
    },
    **{"pool:elite": "ELITE", "pool:e4t": "E4T", "pool:fastcomposer": "FastComposer"},
}


def paper_tables(layout: Layout, experiments: Sequence[Experiment]) -> list[Table]:
    """A measured table for each profile that has results, and last the published one."""
    own = [e for e in experiments if e.first.suite == layout.suite_for(e.first.dataset)]
    own = [e for e in own if e.first.settings.get("score_on") != "held-out"]
    if not layout.published:  # a figure of which the paper prints no values
        tables = [suite_tables(experiment)[0] for experiment in own]
        return [
            *tables,
            Table(f"{layout.title}: published", ["Method"], [], [], layout.notes, True),
        ]
    tables = []
    for profile, found in grouped(own, lambda experiment: experiment.first.profile).items():
        for are_the_papers, part in grouped(
            found, lambda e: e.first.dataset in layout.datasets
        ).items():
            tables += _measured(layout, part, str(profile), bool(are_the_papers))
    return [*tables, _published(layout)]


def _places(layout: Layout, axes: Sequence[Axis]) -> list[Place]:
    values = (getattr(layout, f"{axis}s") for axis in axes)
    return [dict(zip(axes, names, strict=True)) for names in product(*values)]


def _names(place: Place) -> list[str]:
    return [
        " + ".join(NAMES.get(part, part) for part in name.split("+"))
        if axis == "method"
        else name
        if axis == "backbone"
        else NAMES.get(name, name)
        for axis, name in place.items()
    ]


def _table(
    layout: Layout, title: str, cells: Sequence[Sequence[Cell]], notes: Sequence[str]
) -> Table:
    names = [_names(place) for place in _places(layout, layout.rows)]
    columns = [": ".join(_names(place)) for place in _places(layout, layout.columns)]
    names += [["Improvement"]] * layout.improvement
    labels = [axis.title() for axis in layout.rows]
    return Table(
        title,
        labels,
        columns + ["Avg."] * layout.average,
        list(zip(names, cells, strict=True)),
        notes,
    )


def _published(layout: Layout) -> Table:
    cells = [[Cell(text, _number(text)) for text in line] for line in layout.values]
    notes = ["As printed in arXiv 2510.15194. These are not our measurements.", *layout.notes]
    return replace(_table(layout, f"{layout.title}: published", cells, notes), is_published=True)


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _method(record: Record) -> str:
    """`pool:ELITE/{seed}` fills the row of `pool:elite`."""
    return "+".join(filter(None, (record.method.partition("/")[0].lower(), record.rebalance)))


def _measured(
    layout: Layout, found: Sequence[Experiment], profile: str, papers_data: bool
) -> list[Table]:
    # Of what differs only in its settings, the profile's own counts, or else the latest.
    def preference(row: Row) -> tuple[bool, int]:
        return not row.first.provenance.get("changed"), -row.age

    pairs = [(row, e) for e in found for row in e.rows if _method(row.first) in layout.methods]
    pairs.sort(key=lambda pair: preference(pair[0]))
    found = list({e.first.dataset: e for _, e in pairs}.values())  # one protocol for a dataset
    rows = [row for row, e in pairs if e in found and row not in e.outdated]
    if not rows:
        return []
    # A learner brings its own backbone, and a pool's measures need none.
    index = {
        (
            r.first.dataset,
            _method(r.first),
            r.first.backbone if "classifier" in r.first.settings else "",
        ): r
        for r in rows
    }
    datasets = layout.datasets if papers_data else sorted({dataset for dataset, *_ in index})
    backbones = sorted({backbone for *_, backbone in index if backbone}) or [""]
    if papers_data and set(backbones) <= {*layout.backbones, ""}:
        backbones = layout.backbones or [""]
    groups = [backbones] if "backbone" in layout.rows else [[name] for name in backbones]
    return [
        _filled(
            layout,
            layout.model_copy(update={"datasets": datasets, "backbones": group}),
            index,
            profile,
            found,
        )
        for group in groups
    ]


def _filled(
    paper: Layout,
    layout: Layout,
    index: Mapping[tuple[str, str, str], Row],
    profile: str,
    found: Sequence[Experiment],
) -> Table:
    sole: Place = {
        axis: getattr(layout, f"{axis}s")[0] for axis in ("backbone", "dataset", "method", "metric")
    }
    grid = [
        [{**sole, **down, **across} for across in _places(layout, layout.columns)]
        for down in _places(layout, layout.rows)
    ]
    used = [
        [
            index.get((p["dataset"], p["method"], p["backbone"]))
            or index.get((p["dataset"], p["method"], ""))
            for p in line
        ]
        for line in grid
    ]
    values = [
        [_seeds(row, place["metric"]) for row, place in zip(*pair, strict=True)]
        for pair in zip(used, grid, strict=True)
    ]
    metrics = [[place["metric"] for place in line] for line in grid]
    if layout.average:
        values, metrics = (
            [[*line, _combined(line, fmean)] for line in values],
            [[*line, ""] for line in metrics],
        )
    if layout.improvement:
        values.append(
            [_combined(pair, lambda v: v[1] - v[0]) for pair in zip(*values, strict=True)]
        )
        metrics.append(metrics[0])
    rows = [row for line in used for row in line if row]
    changed = sorted({key for row in rows for key in row.first.provenance.get("changed", ())})
    same_axes = layout.datasets == paper.datasets and layout.backbones in (paper.backbones, [""])
    beside = profile == "paper" and same_axes and not changed
    printed = paper.values if beside else [[""] * len(line) for line in values]
    cells = [list(map(_cell, *lines)) for lines in zip(values, metrics, printed, strict=True)]
    notes = [
        "Mean ± standard deviation (seeds)."
        + " In brackets: the published value; ours minus it." * beside
    ]
    notes += ["An average needs every cell of its row, with the same seeds."] * layout.average
    notes += [f"Changed from the profile: {', '.join(changed)}."] * bool(changed)
    notes += [note for e in found if len(found) == 1 for note in e.first.notes] + row_notes(rows)
    where = [
        NAMES.get(d, d) for d in layout.datasets if "dataset" not in (*layout.rows, *layout.columns)
    ]
    where += [name for name in layout.backbones if name and "backbone" not in layout.rows]
    title = f"{layout.title}: measured, {', '.join([*where, f'profile {profile}'])}"
    return _table(layout, title, cells, list(dict.fromkeys(notes)))


def _seeds(row: Row | None, metric: str) -> Seeds:
    if row is None or row.has_failed:
        return FAILED if row else MISSING
    values = {
        seed: (
            record.metrics
            | {
                "images": sum(record.classes["real"]),
                "fitting_minutes": record.cost.get("fitting_minutes"),
            }
        ).get(metric)
        for seed, record in row.records.items()
    }
    return (
        UNDEFINED if None in values.values() else {s: v for s, v in values.items() if v is not None}
    )


def _combined(parts: Sequence[Seeds], how: Callable[[Sequence[float]], float]) -> Seeds:
    """Seed by seed, and only where every part has the same seeds."""
    whole = [part for part in parts if isinstance(part, dict)]
    if len(whole) < len(parts) or any(part.keys() != whole[0].keys() for part in whole):
        return UNDEFINED
    return {seed: how([part[seed] for part in whole]) for seed in whole[0]}


def _cell(values: Seeds, metric: str, printed: str) -> Cell:
    own = values
    digits = DIGITS.get(metric, 2)
    if not isinstance(own, Cell):
        own = cell(list(own.values()), digits=digits)
        own = replace(own, text=f"{own.text} ({own.seeds})")
    if printed and own.mean is not None:
        theirs = _number(printed)
        gap = "" if theirs is None else f"; {own.mean - theirs:+.{digits}f}"
        return replace(own, text=f"{own.text} [{printed}{gap}]")
    return own
