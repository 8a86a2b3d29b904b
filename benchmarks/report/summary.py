"""What a reader must know of a run's data and models, said before it starts and under its table."""

from collections.abc import Sequence
from statistics import mean

from benchmarks.commands.setup import Setup
from benchmarks.config.settings import Config
from benchmarks.config.tree import models_in
from benchmarks.report.records import Record
from benchmarks.report.table import Rows
from benchmarks.suites.catalogue import METRICS
from benchmarks.suites.plan import Trial
from benchmarks.suites.settings import GROUPS
from methods.data.images import ImageSet
from methods.entry import Entry
from methods.errors import few

TOO_FEW = 5
"""With fewer test images, one of them moves a class's accuracy by 25 points or more."""


def protocol_notes(trials: Sequence[Trial], test: ImageSet, setup: Setup) -> list[str]:
    # Seeds choose which classes are rare and which images stay, and never the sizes.
    train, config = trials[0].train, setup.config
    counts, limits, shots = train.counts, config.longtail, config.fewshot.shots
    sizes = f"from {max(counts)} down to {min(counts)}" if len(set(counts)) > 1 else counts[0]
    notes = [
        f"Data: {sum(counts):,} training images in {len(counts):,} classes, {sizes} a class; "
        f"{len(test):,} test images."
    ]
    if setup.protocol.name == "longtail":
        groups = [limits.group(count) for count in counts]
        head, mid, tail = (groups.count(group) for group in GROUPS)
        notes.append(
            f"Groups: {head} head classes (over {limits.head_above} images), {mid} mid, {tail} "
            f"tail (under {limits.tail_below})."
            + (" An empty group is n/a." if 0 in (head, mid, tail) else "")
            + ("" if limits.imbalance else " The data is used as it is, with no cut.")
        )
    if setup.protocol.few_shot and (short := sum(count < shots for count in counts)):
        notes.append(
            f"{short:,} classes have fewer than {shots} images, and use all that they have."
        )
    if setup.protocol.shifted:
        notes.append(
            "L,W is land birds on water, and so on. Avg. is the plain mean of the four groups."
        )
    if not config.test_images_per_class and setup.dataset.source:
        notes += thin_classes_notes(train, test)
    if frozen := [name for name in setup.backbones if config.backbones[name].frozen]:
        notes.append(f"Frozen, with only the head trained: {', '.join(frozen)}.")
    methods = list(dict.fromkeys(trial.method for trial in trials if trial.pool))
    if setup.suite.name == "sweep":
        notes.append(f"Protocol: {setup.protocol.name}. Vanilla is the point where K or P is 0.")
    elif methods:
        notes.append(
            f"Pools (matched policy): {pool_size(counts, config)}, "
            f"P = {config.pool.synthetic_fraction:g}."
        )
    return [*notes, *generation_notes(methods, train, config)]


def thin_classes(test: ImageSet) -> list[str]:
    return [c.title for c, count in zip(test.classes, test.counts, strict=True) if count < TOO_FEW]


def thin_classes_notes(train: ImageSet, test: ImageSet) -> list[str]:
    unseen = [c.title for c, count in zip(train.classes, train.counts, strict=True) if not count]
    found = {
        f"Too few test images to judge (under {TOO_FEW})": thin_classes(test),
        "No training images, so their test images count as errors": unseen,
    }
    return [f"{what}: {few(names)}." for what, names in found.items() if names]


def pool_size(counts: Sequence[int], config: Config) -> str:
    pool = config.pool
    floor = f", at least {pool.floor} a class" * (pool.floor > 1)
    return (
        f"{sum(map(pool.count, counts)):,} images before filtering (K = {pool.multiplier:g}{floor})"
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
            pairs = (zip(r.classes["kept"], r.classes["synthetic"], strict=True) for r in records)
            fewest = min(left for classes in pairs for left, asked in classes if asked)
            notes.append(
                f"{title}'s filter kept {kept / made:.0%} of its pool, "
                f"and at least {fewest} a class."
            )
        if vanilla := complete.get((backbone, "Vanilla")):
            loss, metric = _headline(vanilla) - _headline(records), METRICS[records[0].headline]
            if loss >= 0.05:
                notes.append(
                    f"{title} is {loss:.1f} points below Vanilla on {backbone} ({metric})."
                )
    return list(dict.fromkeys(notes))


def _headline(records: Sequence[Record]) -> float:
    return mean(record.metrics[record.headline] or 0.0 for record in records)
