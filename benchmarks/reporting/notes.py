"""What a reader must know of a run's data and models, said before it starts and in its records."""

import math
from collections.abc import Iterator, Sequence

from benchmarks.datasets.dataset import joined
from benchmarks.stages.specs import Train
from benchmarks.suites.plan import SuitePlan
from benchmarks.suites.settings import Config, PoolSettings
from benchmarks.suites.tree import models_in
from benchmarks.suites.trial import Trial
from methods.data.images import ImageSet
from methods.entry import MORE_REAL, Entry
from methods.errors import few
from methods.settings import EditSettings, Recipe

NAMED_CLASSES = 6
MOSTLY_DRAWN = 0.5
TOO_FEW = 5
"""With fewer test images, one of them moves a class's accuracy by 25 points or more."""


def thin_classes(test: ImageSet) -> list[str]:
    return [c.title for c, count in zip(test.classes, test.counts, strict=True) if count < TOO_FEW]


def thin_classes_notes(train: ImageSet, test: ImageSet) -> list[str]:
    unseen = [c.title for c, count in zip(train.classes, train.counts, strict=True) if not count]
    found = {
        f"Too few test images to judge (under {TOO_FEW})": thin_classes(test),
        "No training images, so their test images count as errors": unseen,
    }
    return [f"{what}: {few(names)}." for what, names in found.items() if names]


def protocol_notes(trial: Trial, plan: SuitePlan) -> list[str]:
    run, config, seed = plan.run, plan.run.config, plan.seeds[trial.seed]
    # Seeds choose which classes are rare and which images stay, and never the sizes.
    counts, test = trial.train.counts, seed.test.images
    notes = [
        f"Data: {sum(counts):,} training images in {class_sizes(counts)}; "
        f"{len(test):,} {config.score_on} images."
    ]
    if plan.dataset.folds:
        whole = len(seed.fold.train) + len(seed.fold.test)
        notes[0] = f"Data: {whole:,} images in {len(counts):,} classes."
    if seed.validation:
        notes.append(f"Validation images: {seed.validation.source}.")
    for suite in run.suites:
        notes += suite.notes(run, trial.train, seed.test)
    if plan.headline == "balanced" and (config.score_on == "test" or len(set(test.counts)) > 1):
        notes.append("Classes differ in size, so the headline is the mean over them.")
    if not config.test_images_per_class and run.dataset.source:
        # Where the test rotates, the seeds together are tested on every fold.
        folds = [plan.dataset.for_seed(number).test for number in run.seeds]
        tested = joined(*{id(fold): fold for fold in folds}.values())
        notes += thin_classes_notes(trial.train, tested if plan.dataset.folds else test)
    is_frozen = trial.backbone in config.backbones and config.backbones[trial.backbone].frozen
    if is_frozen and not trial.method.needs_clip:
        notes.append(f"{trial.backbone} is frozen: only its head is trained.")
    notes += (f"{trial.backbone}'s recipe: {n}" for n in budget_notes(trial.backbone, config))
    return [*notes, *plan.dataset.notes]


def class_names(images: ImageSet) -> str:
    return f"Classes: {few((category.title for category in images.classes), NAMED_CLASSES)}."


def class_sizes(counts: Sequence[int]) -> str:
    sizes = f"from {max(counts)} down to {min(counts)}" if len(set(counts)) > 1 else counts[0]
    return f"{len(counts):,} classes, {sizes} a class"


def drawn_share(trial: Trial) -> float | None:
    """The expected share of its pool that a trial's classifier sees at least once."""
    spec = trial.classifier.spec if trial.classifier else None
    settings = spec.learner.settings if isinstance(spec, Train) else getattr(spec, "settings", None)
    recipe, fraction = getattr(settings, "training", None), trial.mixing.synthetic_fraction
    if not (isinstance(recipe, Recipe) and trial.pool and trial.pool.image_count and fraction):
        return None
    return 1 - math.exp(-fraction * recipe.images_for(len(trial.train)) / trial.pool.image_count)


def method_notes(trial: Trial, config: Config, is_point: bool) -> list[str]:
    """Each follows the method's name. A point of a sweep states its pool in its title."""
    method, train, pool, notes = trial.method, trial.train, trial.pool_settings, []
    if pool and not is_point and not (method.folder and pool.policy == "authors"):
        draw = ", from each image's own variants" if pool.own_variants else ""
        size = ("at most " if method.folder else "") + pool_size(train.counts, pool)
        notes.append(f"{size}, P = {pool.synthetic_fraction:g}{draw}; {pool.policy} policy.")
    if (share := drawn_share(trial)) is not None and share < MOSTLY_DRAWN:
        notes.append(
            f"training draws only about {share:.0%} of the pool, so the rest is made for nothing. "
            "Raise the classifier's training.min_steps, or make a smaller pool."
        )
    if method.folder:
        notes.append("made by another tool, so what its generator saw is not known.")
    if method.lead.name == MORE_REAL:
        notes.append(
            "real images that the split leaves out, repeated where a class has too few. It is a "
            "ceiling, and is not ranked."
        )
    notes += generation_notes(method, train, config)
    for part in method.members:
        who = f"{part.title} is " if method.parts else ""
        if config.tuned and config.of(part).search_space and part.name not in config.tuned:
            notes.append(f"{who}not tuned.")
        notes += (who + note for note in budget_notes(part.name, config))
    if method.learner and method.needs_clip:
        notes.append("it trains by its own recipe, and not by the backbone's.")
    return notes


def second_stage_notes(entry: Entry | None, config: Config) -> list[str]:
    return [f"{entry.title}: {note}" for note in budget_notes(entry.name, config)] if entry else []


def budget_notes(name: str, config: Config) -> list[str]:
    if not (budget := (config.tuned or {}).get(name)):
        return []
    seeds = ", ".join(map(str, budget.seeds))
    return [f"tuned with {budget.tries} tries on validation data ({budget.on}; seeds {seeds})."]


def pool_size(counts: Sequence[int], pool: PoolSettings) -> str:
    rule = f", at least {pool.floor} a class" if pool.floor > 1 else ""
    if pool.spread == "even":
        rule += ", spread evenly over the classes"
    return f"{sum(pool.counts(counts)):,} images before filtering (K = {pool.multiplier:g}{rule})"


def generation_notes(method: Entry, train: ImageSet, config: Config) -> Iterator[str]:
    """Names every model, so that a stand-in never passes for the real one."""
    if method.uses_generator:
        generator, tuning, sampling = config.generation(method)
        tuned = ", tuned on the training images" if tuning else ""
        note = f"{generator.model}{tuned}; {generator.size} px, {sampling.steps} steps, "
        named = models_in(config.of(method).model_dump(exclude={"generator"})).values()
        others = dict.fromkeys([*(model.model for model in sampling.models), *named])
        note += f"guidance {sampling.guidance:g}"
        if sampling.skips_guidance:
            note += f" on steps {sampling.guided_steps[0] + 1} to {sampling.guided_steps[-1] + 1}"
        if isinstance(settings := config.of(method), EditSettings):
            note += f", strength {' or '.join(f'{value:g}' for value in settings.strengths)}"
        yield f"{note}; with {' and '.join(others)}." if others else f"{note}."
    if method.uses_captions:
        given = sum(map(bool, train.captions))
        sources = {
            "the dataset": given,
            config.captioner.model if config.captioner else "a template": len(train) - given,
        }
        yield ", ".join(f"{n:,} captions from {source}" for source, n in sources.items() if n) + "."
    if method.uses_prompts:
        prompts = config.prompts
        writer = prompts.file or (prompts.writer.model if prompts.writer else "the built-in scenes")
        yield f"prompts from {writer}."
