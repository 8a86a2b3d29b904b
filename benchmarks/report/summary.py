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
from benchmarks.suites.settings import GROUPS, PoolSettings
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
    if setup.suite.name == "vlm":
        notes.append(
            f"Each question has {min(config.vlm.choices, len(counts))} choices. An unreadable "
            "answer counts as wrong. Only the vision encoder and its projector are tuned."
        )
    elif frozen := [name for name in setup.backbones if config.backbones[name].frozen]:
        notes.append(f"Frozen, with only the head trained: {', '.join(frozen)}.")
    methods = list(dict.fromkeys(trial.method for trial in trials if trial.pool))
    if setup.suite.name == "sweep":
        notes.append(f"Protocol: {setup.protocol.name}. Vanilla is the point where K or P is 0.")
    elif methods:
        notes += _pool_notes(methods, counts, config)
    if outside := [method.title for method in methods if method.folder]:
        notes.append(
            f"{', '.join(outside)}: made by another tool, so what its generator saw is not known. "
            + (
                "Used whole."
                if config.pool.policy == "authors"
                else "A class may have fewer images."
            )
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


def _pool_notes(methods: Sequence[Entry], counts: Sequence[int], config: Config) -> list[str]:
    sharing: dict[str, list[str]] = {}
    for method in methods:
        pool = config.pool_for(method)
        draw = ", from each image's own variants" * pool.own_variants
        note = f"{pool_size(counts, pool)}, P = {pool.synthetic_fraction:g}{draw}"
        if not method.folder or pool.policy == "matched":
            sharing.setdefault(note, []).append(method.title)
    whose = config.pool.policy == "authors"
    return [
        f"Pools ({config.pool.policy} policy){f' of {few(titles)}' * whose}: {note}."
        for note, titles in sharing.items()
    ]


def pool_size(counts: Sequence[int], pool: PoolSettings) -> str:
    rule = f", at least {pool.floor} a class" * (pool.floor > 1)
    rule += ", spread evenly over the classes" * (pool.spread == "even")
    return f"{sum(pool.counts(counts)):,} images before filtering (K = {pool.multiplier:g}{rule})"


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
    if len(methods) > 1:
        bases = {config.generation(method).generator.model for method in methods}
        notes.append(
            "All are on the same base." if len(bases) == 1 else "They are on different bases."
        )
    if any(method.uses_captions for method in methods):
        notes.append(_captions_note(train, config))
    if any(method.uses_prompts for method in methods):
        prompts = config.prompts
        writer = prompts.file or (prompts.writer.model if prompts.writer else "the built-in scenes")
        notes.append(f"Prompts: from {writer}.")
    if any(config.generation(method).generator.model == "miniature-sdxl" for method in methods):
        notes.append("miniature-sdxl is a small stand-in: it predicts nothing about SDXL.")
    return notes


def _captions_note(train: ImageSet, config: Config) -> str:
    own = sum(map(bool, train.captions))
    sources = {
        "the dataset": own,
        config.captioner.model if config.captioner else "a template": len(train) - own,
    }
    captions = ", ".join(f"{count:,} from {source}" for source, count in sources.items() if count)
    return f"Captions: {captions}."


def outcome_notes(rows: Rows) -> list[str]:
    """What each filter kept, and which methods fell below vanilla."""
    complete = {names: [r for r in seeds if r] for names, seeds in rows.items() if all(seeds)}
    notes = []
    for (backbone, title), records in complete.items():
        if records[0].rebalance:
            continue
        made, kept = (sum(sum(r.classes[c]) for r in records) for c in ("synthetic", "kept"))
        if records[0].method.startswith("pool:"):
            notes.append(f"{title} has {made // len(records):,} images.")
        if kept < made:
            pairs = (zip(r.classes["kept"], r.classes["synthetic"], strict=True) for r in records)
            fewest = min(left for classes in pairs for left, asked in classes if asked)
            notes.append(
                f"{title}'s filter kept {kept / made:.0%} of its pool, "
                f"and at least {fewest} a class."
            )
        if vanilla := complete.get((backbone, "Vanilla")):
            loss, metric = _headline(vanilla) - _headline(records), METRICS[records[0].headline]
            if loss >= 0.05 and records[0].method != "zero-shot":
                notes.append(
                    f"{title} is {loss:.1f} points below Vanilla on {backbone} ({metric})."
                )
    return list(dict.fromkeys(notes))


def _headline(records: Sequence[Record]) -> float:
    return mean(record.metrics[record.headline] or 0.0 for record in records)
