"""What a reader must know of a run's data and models, said before it starts and under its table."""

from collections.abc import Sequence
from statistics import mean

from benchmarks.config.settings import Config
from benchmarks.config.tree import models_in
from benchmarks.report.records import Record
from benchmarks.report.table import Rows
from benchmarks.suites.plan import Trial
from benchmarks.suites.settings import GROUPS
from methods.data.images import ImageSet
from methods.entry import Entry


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
    methods = list(dict.fromkeys(trial.method for trial in trials if trial.pool))
    if methods:
        notes.append(
            f"Pools (matched policy): {pool_size(counts, config)}, "
            f"P = {config.pool.synthetic_fraction:g}."
        )
    return [*notes, *generation_notes(methods, trials[0].train, config)]


def pool_size(counts: Sequence[int], config: Config) -> str:
    pool = config.pool
    return (
        f"{sum(map(pool.count, counts)):,} images before filtering "
        f"(K = {pool.multiplier:g}, at least {pool.floor} a class)"
    )


def generation_notes(methods: Sequence[Entry], train: ImageSet, config: Config) -> list[str]:
    """Every model by its own name, so that a stand-in never passes for the real one."""
    titles: dict[str, list[str]] = {}
    methods = [method for method in methods if method.uses_generator]
    for method in methods:
        generator, tuning, sampling = config.generation(method)
        tuned = ", tuned on the training images" if tuning else ""
        note = f"{generator.model}{tuned}; {generator.size} px, {sampling.steps} steps, "
        note += f"guidance {sampling.guidance:g}"
        named = models_in(config.of(method).model_dump(exclude={"generator"}))
        if others := dict.fromkeys(named.values()):
            note += f"; with {' and '.join(others)}"
        titles.setdefault(note, []).append(method.title)
    notes = [f"{', '.join(sharing)}: {note}." for note, sharing in titles.items()]
    if any(method.uses_text for method in methods):
        notes.append(_text_note(train, config))
    if any(config.generation(method).generator.model == "miniature-sdxl" for method in methods):
        notes.append("miniature-sdxl is a small stand-in: it predicts nothing about SDXL.")
    return notes


def _text_note(train: ImageSet, config: Config) -> str:
    own, prompts = sum(map(bool, train.captions)), config.prompts
    sources = {
        "the dataset": own,
        config.captioner.model if config.captioner else "a template": len(train) - own,
    }
    captions = ", ".join(f"{count:,} from {source}" for source, count in sources.items() if count)
    writer = prompts.file or (prompts.writer.model if prompts.writer else "the built-in scenes")
    return f"Captions: {captions}. Prompts: from {writer}."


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
