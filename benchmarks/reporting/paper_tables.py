"""Our results in the shape of one of the paper's tables, and apart from them the published ones."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from statistics import fmean

from benchmarks.datasets.catalogue import DATASETS
from benchmarks.reporting.experiments import STAND_IN_MARK, Experiment, Row, grouped
from benchmarks.reporting.paper_layouts import Axis, PaperLayout, layouts
from benchmarks.reporting.records import TITLES, Record
from benchmarks.reporting.suite_tables import outdated_notes, row_notes, suite_tables
from benchmarks.reporting.table import FAILED, MISSING, UNDEFINED, Cell, Table, cell, digits_of
from benchmarks.stages.metrics import METRICS
from methods.errors import few

Place = Mapping[Axis, str]
Seeds = dict[int, float] | Cell
"""A value for each seed, or the cell that says why there is none."""
NAMES = {
    **{name: metric.title for name, metric in METRICS.items()},
    **{name: title for entry in DATASETS.values() for name, title in entry.groups.items()},
    **TITLES,
    **{entry.name: entry.title for entry in DATASETS.values()},
    **{
        "images": "Training images",
        "fitting_minutes": "Minutes to fit",
        "inat2021": "iNaturalist 2021",
    },
    **{"pool:elite": "ELITE", "pool:e4t": "E4T", "pool:fastcomposer": "FastComposer"},
}


def paper_tables(layout: PaperLayout, experiments: Sequence[Experiment]) -> list[Table]:
    """A measured table for each profile that has results, and last the published one."""
    fitting = [e for e in experiments if e.first.suite == layout.suite_for(e.first.dataset)]
    fitting = [e for e in fitting if e.first.score_on == "test"]
    if not layout.published:  # It is a figure, of which the paper prints no values.
        tables = [suite_tables(experiment)[0] for experiment in fitting]
        return [
            *tables,
            Table(f"{layout.title}: published", ["Method"], [], [], layout.notes, True),
        ]

    def kind(experiment: Experiment) -> tuple[str, bool, int | None]:
        first = experiment.first
        return first.profile, first.dataset in layout.datasets, first.shots

    tables = [
        table for part in grouped(fitting, kind).values() for table in _measured(layout, part)
    ]
    return [*tables, _published(layout)]


def _places(layout: PaperLayout, axes: Sequence[Axis]) -> list[Place]:
    values = (getattr(layout, f"{axis}s") for axis in axes)
    return [dict(zip(axes, names, strict=True)) for names in product(*values)]


def _names(place: Place, methods: Mapping[str, str]) -> list[str]:
    def name_of(axis: Axis, name: str) -> str:
        if axis == "method":
            return methods.get(name) or _method_title(name)
        return name if axis == "backbone" else NAMES.get(name, name)

    return [name_of(axis, name) for axis, name in place.items()]


def _method_title(method: str) -> str:
    return " + ".join(NAMES.get(part, part) for part in method.split("+"))


def _table(
    layout: PaperLayout,
    title: str,
    cells: Sequence[Sequence[Cell]],
    notes: Sequence[str],
    methods: Mapping[str, str] | None = None,
) -> Table:
    """`methods` has the titles of those that are not called as in the paper."""
    names = [_names(place, methods or {}) for place in _places(layout, layout.rows)]
    columns = [": ".join(_names(p, methods or {})) for p in _places(layout, layout.columns)]
    if layout.improvement:
        names.append(["Improvement"])
    if layout.average:
        columns.append("Avg.")
    labels = [axis.title() for axis in layout.rows]
    return Table(title, labels, columns, list(zip(names, cells, strict=True)), notes)


def _published(layout: PaperLayout) -> Table:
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


def _added_methods(layout: PaperLayout, rows: Sequence[Row]) -> list[str]:
    """Plug-ins, controls and others that the paper has in none of its tables."""
    if layout.improvement or "method" not in (*layout.rows, *layout.columns):
        return []
    in_paper = {
        part for table in layouts().values() for m in table.methods for part in m.split("+")
    }
    seconds = {None, *(method.partition("+")[2] for method in layout.methods)}
    added = []
    for record in (row.first for row in rows):
        is_new = _method(record).removesuffix(f"+{record.rebalance}") not in in_paper
        has_new_second = record.rebalance and record.rebalance not in TITLES
        if (is_new and record.rebalance in seconds) or has_new_second:
            added.append(_method(record))
    return list(dict.fromkeys(added))


def _measured(layout: PaperLayout, every: Sequence[Experiment]) -> list[Table]:
    """`every` are of one profile and shot count, and all or none are on the paper's datasets."""

    # Of what differs only in its settings, the row with the profile's counts, or else the latest.
    def preference(row: Row) -> tuple[bool, int]:
        return not row.first.provenance.get("changed"), -row.age

    papers_data = every[0].first.dataset in layout.datasets
    methods = [*layout.methods, *_added_methods(layout, [row for e in every for row in e.rows])]
    pairs = [(row, e) for e in every for row in e.rows if _method(row.first) in methods]
    pairs.sort(key=lambda pair: preference(pair[0]))
    # Each dataset shows one protocol.
    found = list({e.first.dataset: e for _, e in pairs}.values())
    rows = [row for row, e in pairs if e in found]
    if not any(_method(row.first) in layout.methods for row in rows):
        return []
    # A learner brings its own backbone, and a pool's measures need none.
    index = {}
    for row in rows:
        backbone = row.first.backbone if "classifier" in row.first.settings else ""
        index[row.first.dataset, _method(row.first), backbone] = row
    datasets = layout.datasets if papers_data else sorted({dataset for dataset, *_ in index})
    backbones = sorted({backbone for *_, backbone in index if backbone}) or [""]
    if papers_data and set(backbones) <= {*layout.backbones, ""}:
        backbones = layout.backbones or [""]
    groups = [backbones] if "backbone" in layout.rows else [[name] for name in backbones]
    shown = set(index.values())
    left_out = [row.title for e in every for row in e.rows if row not in shown]
    shape = {"datasets": datasets, "methods": methods}
    shapes = (layout.model_copy(update=shape | {"backbones": group}) for group in groups)
    return [_filled(layout, ours, index, found, left_out) for ours in shapes]


def _filled(
    paper: PaperLayout,
    layout: PaperLayout,
    index: Mapping[tuple[str, str, str], Row],
    found: Sequence[Experiment],
    left_out: Sequence[str],
) -> Table:
    profile = found[0].first.profile
    sole: Place = {
        axis: getattr(layout, f"{axis}s")[0] for axis in ("backbone", "dataset", "method", "metric")
    }
    grid = [
        [{**sole, **down, **across} for across in _places(layout, layout.columns)]
        for down in _places(layout, layout.rows)
    ]

    def row_at(place: Place) -> Row | None:
        key = (place["dataset"], place["method"])
        return index.get((*key, place["backbone"])) or index.get((*key, ""))

    values = [[_seeds(row_at(place), place["metric"]) for place in line] for line in grid]
    metrics = [[place["metric"] for place in line] for line in grid]
    if layout.average:
        values = [[*line, _combined(line, fmean)] for line in values]
        metrics = [[*line, ""] for line in metrics]
    if layout.improvement:
        values.append(
            [_combined(pair, lambda v: v[1] - v[0]) for pair in zip(*values, strict=True)]
        )
        metrics.append(metrics[0])
    rows = [row for line in grid for row in map(row_at, line) if row]
    papers = [row for row in rows if _method(row.first) in paper.methods]
    added = {_method(row.first): row.first.title for row in rows if row not in papers}
    changed = sorted({key for row in papers for key in row.first.provenance.get("changed", ())})
    same_axes = layout.datasets == paper.datasets and layout.backbones in (paper.backbones, [""])
    beside = profile == "paper" and same_axes and not changed
    printed = _printed(paper, layout) if beside else [[""] * len(line) for line in values]
    lines = zip(values, metrics, printed, strict=True)
    cells = [list(map(_cell, *line, strict=True)) for line in lines]
    notes = ["Mean ± standard deviation (seeds)."]
    if beside:
        notes[0] += " In brackets: the published value; ours minus it."
    if layout.average:
        notes.append("An average needs every cell of its row, with the same seeds.")
    if changed:
        notes.append(f"Changed from the profile: {', '.join(changed)}.")
    if added:
        notes.append(f"Not in the paper's table: {few(added.values())}.")
    if left_out:
        notes.append(
            f"Left out for their method or their settings: {few(dict.fromkeys(left_out))}. "
            "Without --table, `report` shows every row."
        )
    notes += [note for e in found if len(found) == 1 for note in e.first.notes] + row_notes(rows)
    notes += [note for experiment in found for note in outdated_notes(experiment, rows)]
    titles = dict(added)
    for method in {_method(row.first) for row in rows if row.is_stand_in}:
        titles[method] = titles.get(method, _method_title(method)) + STAND_IN_MARK
    title = _title(layout, found[0].first)
    return _table(layout, title, cells, list(dict.fromkeys(notes)), titles)


def _title(layout: PaperLayout, record: Record) -> str:
    """It states what was run, where the paper's title states what the paper ran."""
    title, where = layout.title, []
    if "dataset" not in (*layout.rows, *layout.columns):
        where += [NAMES.get(dataset, dataset) for dataset in layout.datasets]
    if "backbone" not in layout.rows:
        where += filter(None, layout.backbones)
    if shots := record.shots:
        title, replaced = re.subn(r"\d+-shot", f"{shots}-shot", title)
        if not replaced:
            where.append(f"{shots}-shot")
    return f"{title}: measured, {', '.join([*where, f'profile {record.profile}'])}"


def _printed(paper: PaperLayout, layout: PaperLayout) -> list[list[str]]:
    """The published values in the shape of `layout`, which may have more methods."""

    def lines(table: PaperLayout) -> list[object]:
        return [*_places(table, table.rows), *(["improvement"] if table.improvement else [])]

    def columns(table: PaperLayout) -> list[object]:
        return [*_places(table, table.columns), *(["average"] if table.average else [])]

    values = {
        repr((down, across)): text
        for down, line in zip(lines(paper), paper.values, strict=True)
        for across, text in zip(columns(paper), line, strict=True)
    }
    return [[values.get(repr((d, a)), "") for a in columns(layout)] for d in lines(layout)]


def _seeds(row: Row | None, metric: str) -> Seeds:
    if row is None or row.has_failed:
        return FAILED if row else MISSING
    values = {}
    for seed, record in row.records.items():
        images, minutes = sum(record.classes["real"]), record.cost.get("fitting_minutes")
        value = {**record.metrics, "images": images, "fitting_minutes": minutes}.get(metric)
        if value is None:
            return UNDEFINED
        values[seed] = value
    return values


def _combined(parts: Sequence[Seeds], how: Callable[[Sequence[float]], float]) -> Seeds:
    """Seed by seed, and only where every part has the same seeds."""
    whole = [part for part in parts if isinstance(part, dict)]
    if len(whole) < len(parts) or any(part.keys() != whole[0].keys() for part in whole):
        return UNDEFINED
    return {seed: how([part[seed] for part in whole]) for seed in whole[0]}


def _cell(values: Seeds, metric: str, printed: str) -> Cell:
    if isinstance(values, Cell):
        return values
    digits = 0 if metric == "images" else digits_of(metric, in_percent=2)
    ours = cell(list(values.values()), digits=digits)
    text = f"{ours.text} ({ours.seeds})"
    if printed and ours.mean is not None:
        theirs = _number(printed)
        gap = "" if theirs is None else f"; {ours.mean - theirs:+.{digits}f}"
        text += f" [{printed}{gap}]"
    return replace(ours, text=text)
