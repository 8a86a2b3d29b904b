"""What a reader must know of a run's data and models, said before it starts and in its records."""

from collections.abc import Iterator, Sequence

from benchmarks.config.settings import Config
from benchmarks.config.tree import models_in
from benchmarks.datasets.summary import thin_classes_notes
from benchmarks.suites.plan import Trial
from benchmarks.suites.settings import GROUPS, PoolSettings
from benchmarks.suites.trials import SuitePlan
from methods.data.images import ImageSet
from methods.entry import MORE_REAL, Entry
from methods.settings import EditSettings


def protocol_notes(trial: Trial, plan: SuitePlan) -> list[str]:
    setup, config, test = plan.setup, plan.setup.config, plan.exams[trial.seed].images
    # Seeds choose which classes are rare and which images stay, and never the sizes.
    counts, limits, shots = trial.train.counts, config.longtail, config.fewshot.shots
    notes = [
        f"Data: {sum(counts):,} training images in {class_sizes(counts)}; "
        f"{len(test):,} {config.score_on} images."
    ]
    if plan.validation:
        notes.append(f"Validation images: {plan.validation}.")
    if setup.protocol.name == "longtail":
        groups = [limits.group(count) for count in counts]
        head, mid, tail = (groups.count(group) for group in GROUPS)
        notes.append(
            f"Groups: {head} head class{'es' * (head != 1)} (over {limits.head_above} images), "
            f"{mid} mid, {tail} tail (under {limits.tail_below})."
            + (" An empty group is n/a." if 0 in (head, mid, tail) else "")
            + ("" if limits.imbalance else " The data is used as it is, with no cut.")
        )
    if setup.protocol.few_shot and (short := sum(count < shots for count in counts)):
        notes.append(
            f"{short:,} classes have fewer than {shots} images, and use all that they have."
        )
    if setup.protocol.shifted and not plan.exams[trial.seed].groups:
        notes.append("These images have no moved backgrounds, so they do not test for that.")
    elif setup.protocol.shifted:
        notes.append("L,W is land birds on water, and so on. Avg. is the plain mean of the four.")
    if plan.headline == "balanced" and (config.score_on == "test" or len(set(test.counts)) > 1):
        notes.append("Classes differ in size, so the headline is the mean over them.")
    if not config.test_images_per_class and setup.dataset.source:
        notes += thin_classes_notes(trial.train, test)
    if setup.suite.name == "sweep":
        notes.append(f"Protocol: {setup.protocol.name}. Vanilla is the point where K or P is 0.")
    if setup.suite.name == "vlm":
        notes.append(
            f"Each question has {min(config.vlm.choices, len(counts))} choices. An unreadable "
            "answer counts as wrong. Only the vision encoder and its projector are tuned."
        )
    elif trial.backbone in config.backbones and config.backbones[trial.backbone].frozen:
        notes.append(f"{trial.backbone} is frozen: only its head is trained.")
    notes += (f"{trial.backbone}'s recipe: {n}" for n in budget_notes(trial.backbone, config))
    if setup.suite.measures_pools:
        notes.append(_quality_note(config))
    return [*notes, *plan.dataset.notes]


def class_sizes(counts: Sequence[int]) -> str:
    sizes = f"from {max(counts)} down to {min(counts)}" if len(set(counts)) > 1 else counts[0]
    return f"{len(counts):,} classes, {sizes} a class"


def _quality_note(config: Config) -> str:
    quality = config.quality
    own = f"{config.backbone}, trained on the whole training split"
    models = {
        "Vendi's features": quality.vendi and quality.vendi.model,
        "CLIP-T": quality.clip and quality.clip.model,
        "Expert": quality.expert.model if quality.expert else own,
    }
    named = "".join(f" {role}: {model}." for role, model in models.items() if model)
    return f"Measured on {quality.images:,} images of each pool, before any filter.{named}"


def method_notes(
    method: Entry, train: ImageSet, config: Config, pool: PoolSettings | None, swept: bool = False
) -> list[str]:
    """Each follows the method's name."""
    notes = []
    if pool and not swept and not (method.folder and pool.policy == "authors"):
        draw = ", from each image's own variants" * pool.own_variants
        size = "at most " * bool(method.folder) + pool_size(train.counts, pool)
        notes.append(f"{size}, P = {pool.synthetic_fraction:g}{draw}; {pool.policy} policy.")
    if method.folder:
        notes.append("made by another tool, so what its generator saw is not known.")
    if method.name == MORE_REAL:
        notes.append(
            "real images that the split leaves out, repeated where a class has too few. It is a "
            "ceiling, and is not ranked."
        )
    if config.tuned and config.of(method).search_space and method.name not in config.tuned:
        notes.append("not tuned.")
    return [*notes, *generation_notes(method, train, config), *budget_notes(method.name, config)]


def second_stage_notes(entry: Entry | None, config: Config) -> list[str]:
    return [f"{entry.title}: {note}" for note in budget_notes(entry.name, config)] if entry else []


def budget_notes(name: str, config: Config) -> list[str]:
    if not (budget := (config.tuned or {}).get(name)):
        return []
    seeds = ", ".join(map(str, budget.seeds))
    return [f"tuned with {budget.tries} tries on validation data ({budget.on}; seeds {seeds})."]


def pool_size(counts: Sequence[int], pool: PoolSettings) -> str:
    rule = f", at least {pool.floor} a class" * (pool.floor > 1)
    rule += ", spread evenly over the classes" * (pool.spread == "even")
    return f"{sum(pool.counts(counts)):,} images before filtering (K = {pool.multiplier:g}{rule})"


def generation_notes(method: Entry, train: ImageSet, config: Config) -> Iterator[str]:
    """Every model by its own name, so that a stand-in never passes for the real one."""
    if method.uses_generator:
        generator, tuning, sampling = config.generation(method)
        tuned = ", tuned on the training images" if tuning else ""
        note = f"{generator.model}{tuned}; {generator.size} px, {sampling.steps} steps, "
        others = dict.fromkeys(
            models_in(config.of(method).model_dump(exclude={"generator"})).values()
        )
        note += f"guidance {sampling.guidance:g}"
        if isinstance(own_settings := config.of(method), EditSettings):
            note += f", strength {' or '.join(f'{value:g}' for value in own_settings.strengths)}"
        yield f"{note}; with {' and '.join(others)}." if others else f"{note}."
    if method.uses_captions:
        own = sum(map(bool, train.captions))
        sources = {
            "the dataset": own,
            config.captioner.model if config.captioner else "a template": len(train) - own,
        }
        yield ", ".join(f"{n:,} captions from {source}" for source, n in sources.items() if n) + "."
    if method.uses_prompts:
        prompts = config.prompts
        writer = prompts.file or (prompts.writer.model if prompts.writer else "the built-in scenes")
        yield f"prompts from {writer}."
