"""An experiment's scores, and each row's distance from vanilla and from `copies`."""

from collections.abc import Iterable, Iterator, Sequence

from benchmarks.reporting.experiments import STAND_INS, Experiment, Row, grouped
from benchmarks.reporting.records import Record
from benchmarks.reporting.statistics import (
    FEWEST_IMAGES,
    Interval,
    difference,
    gap_closed,
    has_thin_test,
)
from benchmarks.reporting.table import FAILED, UNDEFINED, Cell, Table, cell
from benchmarks.stages.metrics import METRICS, find_metric
from methods.entry import MORE_REAL
from methods.errors import few

REFERENCES = {"vanilla": "Vanilla", "copies": "Copies"}
GAP = (
    "Gap closed is the difference as a share of More real's. It needs the same seeds, and a gap of "
    "a point or more."
)
THIN_TEST = (
    f"An interval over test images needs {FEWEST_IMAGES} of them in each class or group that the "
    "headline averages."
)


def suite_tables(experiment: Experiment) -> list[Table]:
    labels = ("Backbone", "Method") if experiment.first.backbone else ("Method",)
    rows = []
    for row in experiment.rows:
        # A mean over the seeds that happened to succeed could not be compared with the others.
        cells = [FAILED if row.has_failed else cell(row.values(m), m) for m in experiment.columns]
        done = sum(not record.error for record in row.records.values())
        seeds = f"{done} of {len(row.seeds)}" if row.has_failed else str(done)
        if row.seeds != experiment.seeds:
            seeds += (
                f" ({'seeds' if len(row.seeds) > 1 else 'seed'} {', '.join(map(str, row.seeds))})"
            )
        rows.append(((row.first.backbone, row.label)[-len(labels) :], [*cells, Cell(seeds, done)]))
    title = f"{experiment.title}: measured, mean ± standard deviation over seeds"
    columns = [*experiment.columns.values(), "Seeds"]
    return [Table(title, labels, columns, rows, notes_of(experiment)), *_differences(experiment)]


def _differences(experiment: Experiment) -> Iterator[Table]:
    has_ceiling = any(row.first.method == MORE_REAL for row in experiment.rows)
    for method, name in REFERENCES.items() if experiment.first.backbone else ():
        shows_share, rows = has_ceiling and method == "copies", []
        for row in experiment.rows:
            if (other := experiment.reference(row, method)) and (gap := difference(row, other)):
                cells = [Cell(f"{gap.mean:+.1f}", gap.mean, None, gap.seeds)]
                cells += [_interval(gap.over_seeds), _interval(gap.over_images)]
                cells += [_share(experiment, row, other)] if shows_share else []
                label = row.label
                if len(experiment.counterparts(row, method)) > 1:
                    label += f", against {other.title}"
                rows.append(
                    ((row.first.backbone, label), [*cells, Cell(str(gap.seeds), gap.seeds)])
                )
        if rows:
            metric = METRICS[experiment.first.headline].title
            title = f"{experiment.title}: {metric} minus that of {name}, paired by seed"
            columns = ["Difference", "95% over seeds", "95% over test images"]
            notes = [THIN_TEST] if any(map(has_thin_test, experiment.rows)) else []
            if shows_share:
                columns.append("Gap closed")
                notes.append(GAP)
            yield Table(title, ("Backbone", "Method"), [*columns, "Seeds"], rows, notes)


def _interval(ends: Interval | None) -> Cell:
    return Cell(f"{ends[0]:+.1f} to {ends[1]:+.1f}") if ends else UNDEFINED


def _share(experiment: Experiment, row: Row, copies: Row) -> Cell:
    is_ceiling = (row.first.method, row.first.rebalance) == (MORE_REAL, None)
    ceiling = row if is_ceiling else experiment.reference(row, MORE_REAL)
    share = gap_closed(row, copies, ceiling) if ceiling else None
    return UNDEFINED if share is None else Cell(f"{share:z.0f}%", share)


def notes_of(experiment: Experiment) -> list[str]:
    """What a reader must know of its data and models."""
    rows = experiment.rows
    notes = [note for row in rows for note in row.first.notes]
    notes += row_notes(rows)
    notes += outdated_notes(experiment, rows)
    if experiment.superseded:
        notes.append(
            f"{experiment.superseded:,} earlier records, of other code, models or files, are left "
            "out."
        )
    return list(dict.fromkeys(notes))


def outdated_notes(experiment: Experiment, rows: Iterable[Row]) -> list[str]:
    older = (row for row in rows if row in experiment.made_otherwise)
    by_cause = grouped(older, lambda row: few(experiment.made_otherwise[row]))
    return [
        f"{few(dict.fromkeys(row.title for row in alike))}: made earlier, with {cause}. That "
        "may be part of a difference from the later rows."
        for cause, alike in by_cause.items()
    ]


def row_notes(rows: Sequence[Row]) -> list[str]:
    said = [(row.first.title_of("method"), note) for row in rows for note in _notes_of_row(row)]
    notes = [
        f"{few(dict.fromkeys(t for t, _ in who))}: {note}"
        for note, who in grouped(said, lambda pair: pair[1]).items()
    ]
    bases = {
        r.first.method: r.first.settings["generator"]["model"]
        for r in rows
        if "generator" in r.first.settings
    }
    if len(bases) > 1:
        shared = len(set(bases.values())) == 1
        notes.append(f"The generators are on {'the same base' if shared else 'different bases'}.")
    if any(row.is_stand_in for row in rows):
        notes.append("A row marked (stand-in) does not show what its method can do on photos.")
    return notes + stand_ins(rows)


def stand_ins(rows: Sequence[Row]) -> list[str]:
    used = {name for row in rows for name in row.first.provenance.get("models", ())}
    return [
        f"{name} is a small stand-in: it predicts nothing about {real}."
        for name, real in STAND_INS.items()
        if name in used
    ]


def _provenance_notes(records: Sequence[Record]) -> Iterator[str]:
    reused = [pair for r in records for pair in r.provenance.get("reused", {}).items()]
    if reused:
        kinds = few(dict.fromkeys(kind for kind, _ in reused))
        changes = few(dict.fromkeys(change for _, names in reused for change in names), 3)
        yield f"reuses outputs of earlier code ({kinds}). Changed since: {changes}."
    versions: dict[str, set[str]] = {}
    for record in (record for record in records if not record.error):
        for name, used in record.provenance.get("libraries", {}).items():
            versions.setdefault(name, set()).update(used.split(" and "))
    if mixed := [
        f"{name} {' and '.join(sorted(used))}" for name, used in versions.items() if len(used) > 1
    ]:
        yield f"made with more than one version of a library: {few(mixed)}."


def _notes_of_row(row: Row) -> Iterable[str]:
    records = list(row.records.values())
    yield from row.latest.method_notes
    yield from (f"in seed {r.seed}, {warning}" for r in records for warning in r.warnings)
    yield from _provenance_notes(records)
    yield from (f"failed ({record.error})." for record in records if record.error)
    yield from (
        f"{find_metric(metric).title} is n/a: {why}."
        for r in records
        for metric, why in r.unavailable.items()
        if metric not in ("subject", "background")
    )
    if row.has_failed or row.first.point:
        return
    made, kept = (sum(sum(r.classes[key]) for r in records) for key in ("synthetic", "kept"))
    if row.first.method.startswith("pool:"):
        yield f"{made // len(records):,} images."
    if kept < made and row.first.backbone:
        pairs = (zip(r.classes["kept"], r.classes["synthetic"], strict=True) for r in records)
        fewest = min(left for classes in pairs for left, asked in classes if asked)
        yield f"its filter kept {kept / made:.0%} of its pool, and at least {fewest} a class."
    if (coverage := row.mean("expert_coverage")) is not None and coverage < 100:
        yield f"the expert is asked about the {coverage:.0f}% of the images whose class it knows."
    if (accuracy := row.mean("expert_top1")) is not None:
        yield f"judged by an expert that is right about {accuracy:.1f}% of the real test images."
