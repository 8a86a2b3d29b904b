"""Every stage's arguments, properties and cost. Its function is imported only to run it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict

from benchmarks.engine.describe import parts_of
from benchmarks.engine.source import is_plug_in
from benchmarks.engine.spec import MethodRef, Output, StageSpec
from benchmarks.stages.metrics import ClassGroup
from benchmarks.stages.model_settings import ClassifierSettings, VlmSettings
from methods.data.images import Category, ImageSet
from methods.loading import resolve
from methods.settings import (
    Augmentation,
    ComputeCost,
    EncoderSettings,
    GeneratorSettings,
    LearnerSettings,
    ModelSettings,
    Recipe,
    Sampling,
    Settings,
    Share,
    TextModelSettings,
)
from methods.text.chat import LOCAL_TOKENS
from methods.text.settings import Endpoint
from methods.text.writer import PER_REPLY

TOKENS_PER_QUESTION = 300
TOKENS_PER_CAPTION = 100
"""The image's and the text's, averaged over a captioner's parts."""


class Mixing(Settings):
    """How batches draw from a pool."""

    synthetic_fraction: Share = 0.0
    own_variants: bool = False


# Text


class Caption(StageSpec):
    function = "benchmarks.stages.text:caption"
    is_generative = is_shard = True
    drawn_by_seed = frozenset({"images"})

    images: ImageSet
    model: TextModelSettings

    def compute_costs(self) -> list[ComputeCost]:
        return [ComputeCost(self.model, TOKENS_PER_CAPTION * len(self.images))]


class WritePrompts(StageSpec):
    function = "benchmarks.stages.text:write"
    is_generative = is_shard = True

    classes: Sequence[Category]
    wanted: Sequence[int]
    """How many prompts each class gets."""
    writer: Endpoint | TextModelSettings

    @property
    def replies(self) -> int:
        return sum(math.ceil(count / PER_REPLY) for count in self.wanted)

    def compute_costs(self) -> list[ComputeCost]:
        if isinstance(self.writer, Endpoint):
            return []
        return [ComputeCost(self.writer, 2 * LOCAL_TOKENS * self.replies)]


# From training images to a pool


class PlanRequests(StageSpec):
    function = "benchmarks.stages.requests:plan_requests"
    runs_model = False
    drawn_by_seed = frozenset({"seed", "counts"})

    counts: Sequence[int]
    templates: Sequence[Sequence[str]]
    """Each class's prompts, unless a language model has `written` them."""
    written: Sequence[Output]
    meta_class_rate: float
    shuffle_sources: bool
    """A control, in which each source is of a class drawn at random."""
    per_image: bool
    """Whether a class's images take turns as the source."""
    seed: int


class TuneGenerator(StageSpec):
    function = "benchmarks.stages.generation:tune"
    is_generative = can_replicate = True

    train: ImageSet
    captions: Sequence[Output]
    generator: GeneratorSettings
    recipe: Recipe
    seed: int

    def compute_costs(self) -> list[ComputeCost]:
        return [self.recipe.compute_cost(self.generator, len(self.train), stored=1)]


class SynthesizerArguments(TypedDict):
    method: MethodRef
    train: ImageSet
    generator: GeneratorSettings | None
    base: Output | None


class WithSynthesizer(StageSpec):
    """Base of the stages that build a synthesizer."""

    method: MethodRef
    train: ImageSet
    generator: GeneratorSettings | None
    base: Output | None
    """The tuned generator, which takes the place of `generator`'s weights."""


class Fit(WithSynthesizer):
    function = "benchmarks.stages.generation:fit"
    is_generative = True

    captions: Sequence[Output]
    seed: int

    @property
    def can_replicate(self) -> bool:
        return self.generator is not None

    def compute_costs(self) -> list[ComputeCost]:
        return self._training_cost()[0]

    def cost_caveat(self) -> str | None:
        return self._training_cost()[1]

    def _training_cost(self) -> tuple[list[ComputeCost], str | None]:
        settings: Any = self.method.settings
        if declared := settings.fitting_uses(self.train.counts, self.generator):
            return declared, None
        return _guess_training(self.method, self.generator, len(self.train), "fitting_uses")


class Render(WithSynthesizer):
    function = "benchmarks.stages.generation:render"
    is_generative = is_shard = True
    drawn_by_seed = frozenset({"train", "span"})

    fitted: Output
    sampling: Sampling | None
    requests: Output
    span: tuple[int, int]
    """Where its requests start and stop."""
    stored_size: int | None

    @property
    def image_count(self) -> int:
        return self.span[1] - self.span[0]

    def compute_costs(self) -> list[ComputeCost]:
        settings: Any = self.method.settings
        costs = settings.rendering_uses(self.generator, self.sampling) if self.generator else []
        return [replace(cost, passes=cost.passes * self.image_count) for cost in costs]


class Adopt(StageSpec):
    """Copies a shard of images that we did not make, since the cache must not change with them."""

    function = "benchmarks.stages.generation:adopt"
    runs_model, is_shard = False, True
    drawn_by_seed = frozenset({"images", "sources", "others", "weights"})

    images: ImageSet
    sources: Sequence[int]
    others: Sequence[int]
    weights: Sequence[float]
    stored_size: int | None

    @property
    def image_count(self) -> int:
        return len(self.images)


class Select(StageSpec):
    """Filters each class's first `counts` images. A smaller K thus needs no further rendering."""

    function = "benchmarks.stages.generation:select"
    runs_model, links_to_inputs = False, True
    drawn_by_seed = frozenset({"train", "counts"})

    method: MethodRef
    train: ImageSet
    shards: Sequence[Output]
    counts: Sequence[int]

    @property
    def image_count(self) -> int:
        return min(sum(shard.image_count for shard in self.shards), sum(self.counts))


# Training. No test image reaches these stages.


class TrainingData(TypedDict):
    train: ImageSet
    pool: Output | None
    seed: int


class OnTrainingData(StageSpec):
    """Base of the stages that read a seed's real images and a method's pool."""

    train: ImageSet
    pool: Output | None
    seed: int


class Train(OnTrainingData):
    function = "benchmarks.stages.classifier:train"
    can_replicate = True

    learner: MethodRef
    rules: Sequence[MethodRef]
    mixing: Mixing

    def compute_costs(self) -> list[ComputeCost]:
        return self._training_cost()[0]

    def cost_caveat(self) -> str | None:
        return self._training_cost()[1]

    def _training_cost(self) -> tuple[list[ComputeCost], str | None]:
        if declared := learner_settings(self.learner).training_uses(len(self.train)):
            return declared, None
        return _guess_training(self.learner, None, len(self.train), "training_uses")


class TrainFeatures(OnTrainingData):
    """The trained backbone runs once here, for all re-balancers."""

    function = "benchmarks.stages.classifier:train_features"

    learner: MethodRef
    classifier: Output
    views: int

    def compute_costs(self) -> list[ComputeCost]:
        images = len(self.train) + (self.pool.image_count if self.pool else 0)
        return [ComputeCost(learner_settings(self.learner).backbone, self.views * images)]


class Rebalance(OnTrainingData):
    function = "benchmarks.stages.classifier:rebalance"

    method: MethodRef
    classifier: Output
    features: Sequence[Output]
    mixing: Mixing


class EncodeViews(OnTrainingData):
    """A frozen backbone's features of the pool's images or, without a pool, of the real ones."""

    function = "benchmarks.stages.frozen:encode_views"

    encoder: EncoderSettings
    augmentation: Augmentation
    rules: Sequence[MethodRef]
    views: int

    def compute_costs(self) -> list[ComputeCost]:
        images = self.pool.image_count if self.pool else len(self.train)
        return [ComputeCost(self.encoder, self.views * images)]


class TrainFrozen(OnTrainingData):
    function = "benchmarks.stages.frozen:train_frozen"

    settings: ClassifierSettings
    views: Sequence[Output]
    """The outputs of `EncodeViews`: the real images', and then the pool's."""
    mixing: Mixing
    rules: Sequence[MethodRef]


class NameClasses(StageSpec):
    """The zero-shot classifier's last layer."""

    function = "benchmarks.stages.zero_shot:name_classes"

    encoder: EncoderSettings
    classes: Sequence[Category]
    prompt: str


class ThroughHidden(StageSpec):
    """Turns a frozen backbone's features into those that the last layer sees."""

    function = "benchmarks.stages.frozen:through_hidden"

    classifier: Output
    features: Output
    width: int | None


class TuneVlm(OnTrainingData):
    function = "benchmarks.stages.vlm:tune_vlm"
    can_replicate = True

    settings: VlmSettings
    mixing: Mixing

    def compute_costs(self) -> list[ComputeCost]:
        assert self.settings.model
        cost = self.settings.training.compute_cost(self.settings.model, len(self.train))
        return [replace(cost, passes=TOKENS_PER_QUESTION * cost.passes)]


# Testing


class TestFeatures(StageSpec):
    function = "benchmarks.stages.evaluation:test_features"
    drawn_by_seed = frozenset({"test"})

    learner: MethodRef
    classifier: Output
    test: ImageSet

    def compute_costs(self) -> list[ComputeCost]:
        return [ComputeCost(learner_settings(self.learner).backbone, len(self.test))]


class EncodeTest(StageSpec):
    """A frozen backbone's features of the test images, which serve every method and seed."""

    function = "benchmarks.stages.evaluation:encode_test"
    drawn_by_seed = frozenset({"test"})

    encoder: EncoderSettings
    test: ImageSet

    def compute_costs(self) -> list[ComputeCost]:
        return [ComputeCost(self.encoder, len(self.test))]


class Evaluate(StageSpec):
    function = "benchmarks.stages.evaluation:evaluate"
    runs_model = False
    drawn_by_seed = frozenset({"labels", "class_groups"})

    head: Output
    features: Output
    labels: Sequence[int]
    class_groups: Sequence[ClassGroup]
    image_groups: Sequence[str]
    """Each image's group, in a shifted test."""
    group_names: Sequence[str]


class QuestionVlm(StageSpec):
    function = "benchmarks.stages.evaluation:question_vlm"
    drawn_by_seed = frozenset({"seed", "test", "class_groups"})

    settings: VlmSettings
    tuned: Output | None
    test: ImageSet
    class_groups: Sequence[ClassGroup]
    seed: int

    def compute_costs(self) -> list[ComputeCost]:
        assert self.settings.model
        return [ComputeCost(self.settings.model, TOKENS_PER_QUESTION * len(self.test))]


# Measuring a pool


class SamplePool(StageSpec):
    """A seeded draw of a pool's images, whether or not its filter kept them."""

    function = "benchmarks.stages.quality:sample_pool"
    runs_model, links_to_inputs = False, True

    pool: Output
    images: int
    seed: int

    @property
    def image_count(self) -> int:
        return self.images


class DreamSim(StageSpec):
    function = "benchmarks.stages.quality:dreamsim"

    sample: Output
    train: ImageSet
    weights: Path

    def cost_caveat(self) -> str:
        return "Not counted: DreamSim."


class EncodeSample(StageSpec):
    """Base of the stages that pass a sample of a pool through one model."""

    sample: Output
    model: EncoderSettings

    def compute_costs(self) -> list[ComputeCost]:
        return [ComputeCost(self.model, self.sample.image_count)]


class Vendi(EncodeSample):
    function = "benchmarks.stages.quality:vendi"


class ClipT(EncodeSample):
    function = "benchmarks.stages.quality:clip_t"

    classes: Sequence[Category]


class PublishedExpert(EncodeSample):
    function = "benchmarks.stages.quality:published_expert"

    classes: Sequence[Category]


class TrainedExpert(StageSpec):
    function = "benchmarks.stages.quality:trained_expert"

    sample: Output
    learner: MethodRef
    classifier: Output
    scores: Output
    """The expert's scores on the real test images."""

    def compute_costs(self) -> list[ComputeCost]:
        return [ComputeCost(learner_settings(self.learner).backbone, self.sample.image_count)]


class ProbeConcepts(WithSynthesizer):
    """Figure 2: how like a bird's concept is that of the bird alone, and of its habitat alone."""

    function = "benchmarks.stages.quality:probe_concepts"

    fitted: Output
    birds: ImageSet


class JudgePool(StageSpec):
    """Holds the aviary's generated birds against what was asked for."""

    function = "benchmarks.stages.judging:judge_pool"

    judge: Path
    pools: Sequence[Output]
    only_kept: bool = False
    requests: Output | None = None
    """With `train`, the requests as they were made. Otherwise, as the method carried them out."""
    train: ImageSet | None = None
    metrics: Sequence[str] = ("species", "traits", "habitat")


class JudgeReconstructions(StageSpec):
    """The judge's accuracy on drawn birds that went through the VAE."""

    function = "benchmarks.stages.judging:judge_reconstructions"

    judge: Path
    birds: ImageSet
    generator: GeneratorSettings


class Gather(StageSpec):
    """Joins a pool's measures and the classifier's `scores`, if the suite has a classifier."""

    function = "benchmarks.stages.quality:gather"
    runs_model = False

    scores: Output | None
    measures: Sequence[Output]
    unavailable: Mapping[str, str]
    """Why each of these metrics is not measured."""


def _guess_training(
    method: MethodRef, generator: GeneratorSettings | None, images: int, hook: str
) -> tuple[list[ComputeCost], str | None]:
    """The costs and the caveat for a method whose settings declare no cost with `hook`.

    Each `Recipe` in a plug-in's settings is taken to train its generator, or else its first model.
    """
    if not is_plug_in(method.target):
        return [], None
    from methods.contracts import Synthesizer  # It imports torch, as the plug-in has.

    if (plug_in := resolve(method.target)).fit is Synthesizer.fit:
        return [], None
    name, parts = plug_in.__name__, [generator, *parts_of(method)]
    model = next((m for m in parts if isinstance(m, ModelSettings) and m.library != "files"), None)
    if model and (recipes := [part for part in parts if isinstance(part, Recipe)]):
        caveat = f"{name}'s training is guessed from its recipes. Its settings can define {hook}."
        return [recipe.compute_cost(model, images) for recipe in recipes], caveat
    return [], f"Not counted: {name}'s training. Its settings can define {hook} to state its cost."


def learner_settings(learner: MethodRef) -> LearnerSettings:
    assert isinstance(learner.settings, LearnerSettings)
    return learner.settings
