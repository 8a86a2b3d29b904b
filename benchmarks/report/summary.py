"""What a reader must know of a run's data and models, said before it starts and under its table."""

from collections.abc import Sequence
from statistics import mean

from benchmarks.config.load import Config
from benchmarks.report.records import Record
from benchmarks.report.table import Rows
from benchmarks.suites.plan import Trial
from benchmarks.suites.settings import GROUPS
from methods.data.images import ImageSet


def protocol_notes(trials: Sequence[Trial], test: ImageSet, config: Config) -> list[str]:
    # Seeds choose which classes are rare and which images stay, and never the sizes.
    counts, limits = trials[0].train.counts, config.longtail
    groups = [limits.group(count) for count in counts]
    head, mid, tail = (groups.count(group) for group in GROUPS)
    notes = [
        f"Data: {sum(counts):,} training images in {len(counts)} classes, from {max(counts)} down "
        f"to {min(counts)} a class; {len(test):,} test images.",
        f"Groups: {head} head classes (over {limits.head_above} images), {mid} mid, {tail} tail "
        f"(under {limits.tail_below})."
        + (" An empty group is n/a." if 0 in (head, mid, tail) else ""),
    ]
    if any(trial.pool for trial in trials):
        pool = config.pool
        notes.append(
            f"Pools (matched policy): {sum(map(pool.count, counts)):,} images before filtering "
            f"(K = {pool.multiplier:g}, at least {pool.floor} a class), "
            f"P = {pool.synthetic_fraction:g}."
        )
    if any(trial.method.uses_generator for trial in trials):
        generator, sampling = config.generator, config.sampling
        tuned = ", tuned on the training images" if config.tuning else ""
        note = (
            f"Generator: {generator.model}{tuned}; {generator.size} px, {sampling.steps} steps, "
            f"guidance {sampling.guidance:g}."
        )
        if generator.model == "miniature-sdxl":
            note += " It is a small stand-in: these numbers predict nothing about SDXL."
        notes.append(note)
    return notes


def outcome_notes(rows: Rows) -> list[str]:
    """What each filter kept, and which methods fell below vanilla."""
    complete = {names: [r for r in seeds if r] for names, seeds in rows.items() if all(seeds)}
    notes = []
    for (backbone, title), records in complete.items():
        if records[0].rebalance:
            continue
        made, kept = (sum(sum(r.classes[c]) for r in records) for c in ("synthetic", "kept"))
        if kept < made:
            fewest = min(n for record in records for n in record.classes["kept"])
            notes.append(
                f"{title}'s filter kept {kept / made:.0%} of its pool, "
                f"and at least {fewest} a class."
            )
        if vanilla := complete.get((backbone, "Vanilla")):
            loss = _top1(vanilla) - _top1(records)
            if loss >= 0.05:
                notes.append(f"{title} is {loss:.1f} points below Vanilla in top-1 on {backbone}.")
    return list(dict.fromkeys(notes))


def _top1(records: Sequence[Record]) -> float:
    return mean(record.metrics["top1"] or 0.0 for record in records)
