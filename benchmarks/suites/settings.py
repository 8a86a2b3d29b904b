"""The settings that belong to the harness, and are the same for every method."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    Field,
    JsonValue,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from benchmarks.datasets.custom.listing import OwnData
from benchmarks.stages.metrics import ClassGroup
from benchmarks.stages.model_settings import ClassifierSettings, VlmSettings
from benchmarks.stages.specs import Mixing
from methods.entry import Entry
from methods.settings import (
    GeneratorSettings,
    LearnerSettings,
    NonNegative,
    PoolRule,
    Recipe,
    Sampling,
    Settings,
    Share,
    Spread,
    SynthesizerSettings,
    TextModelSettings,
)
from methods.text.settings import PromptSettings
from methods.workspace import Precision

LOPSIDED = 3
"""The largest class's size over the smallest's, from which data counts as long-tailed already."""
IMBALANCE = 0.05
MOST_IMAGES = 50_000_000
"""The limit for one pool. The paper's largest, for ImageNet, has under 7 million."""
MOST_SHARDS = 100_000
Multiplier = Annotated[float, Field(ge=0, le=MOST_IMAGES)]
Name = Annotated[str, Field(min_length=1)]


def is_lopsided(counts: Sequence[int]) -> bool:
    return max(counts) >= LOPSIDED * min(filter(None, counts))


def _as_share(imbalance: float) -> float:
    return 1 / imbalance if imbalance > 1 else imbalance


class LongTailSettings(Settings):
    """The long tail's cut, and the groups of classes that every suite's records have.

    What is None follows from the sizes of the classes.
    """

    imbalance: Annotated[NonNegative, AfterValidator(_as_share)] | None = None
    """About the smallest class's size over the largest's, after the cut. 0 makes no cut.

    Many papers give the inverse, so 100 means 0.01.
    """
    cut: Literal["by-label"] | None = None
    """None is Diff-Mix's cut. `by-label` is that of CIFAR-LT, which is the same for every seed."""
    head_above: NonNegativeInt | None = None
    tail_below: NonNegativeInt | None = None

    @model_validator(mode="after")
    def _groups_do_not_overlap(self) -> Self:
        if self.head_above is not None and (self.tail_below or 0) > self.head_above + 1:
            raise ValueError("tail_below and head_above put some classes in both groups")
        return self

    def with_imbalance(self, counts: Sequence[int]) -> Self:
        """By default, data that is lopsided already is not cut."""
        if self.imbalance is not None:
            return self
        return self.changed(imbalance=0.0 if is_lopsided(counts) else IMBALANCE)

    def with_groups(self, counts: Sequence[int]) -> Self:
        """By default, the groups are thirds of the range of sizes, on a log scale."""
        head_above, tail_below, least = self.head_above, self.tail_below, min(filter(None, counts))
        lower, upper = (round(least * (max(counts) / least) ** (n / 3), 6) for n in (1, 2))
        if head_above is None:
            head_above = max(math.floor(upper), (tail_below or 0) - 1)
        if tail_below is None:
            tail_below = min(math.ceil(lower), head_above + 1)
        return self.changed(head_above=head_above, tail_below=tail_below)

    def groups(self, counts: Sequence[int]) -> list[ClassGroup]:
        """Each class's group, from its number of real images."""
        return [self._group(count) for count in counts]

    def _group(self, count: int) -> ClassGroup:
        assert self.head_above is not None and self.tail_below is not None
        if count > self.head_above:
            return "head"
        return "tail" if count < self.tail_below else "mid"


class OutsidePools(Settings):
    gamma: PositiveFloat = 0.8
    """Turns the strengths in Diff-Mix's meta.csv into labels."""


class PoolSettings(Settings):
    policy: Literal["matched", "authors"] = "matched"
    """These settings for every method, or each one's published rule where it has one."""
    multiplier: Multiplier = 5
    """Synthetic images for each real one (K in Section 3.3)."""
    floor: Annotated[int, Field(gt=0, le=MOST_IMAGES)] = 250
    """The fewest synthetic images that a class gets."""
    synthetic_fraction: Share = 0.5
    """The share of each batch that is drawn from the pool (P in Section 3.3)."""
    spread: Spread = "per_class"
    own_variants: bool = False
    """Replace an image only by one that was made of it."""
    meta_class_rate: Share = 0.5
    """How often a prompt says "bird" in place of the species."""
    shard_size: PositiveInt = 1024
    """Images rendered by one stage."""
    stored_size: PositiveInt | None = None
    """Larger images are reduced to this shorter side after they are scored."""

    def count(self, real_images: float) -> int:
        """A class's synthetic images, before any filter."""
        # Rounded first, since 0.1 * 30 is a little over 3 in floating point.
        wanted = math.ceil(round(self.multiplier * real_images, 6))
        return max(wanted, self.floor) if real_images else 0

    def counts(self, real: Sequence[int]) -> list[int]:
        even = sum(real) / sum(map(bool, real))
        return [self.count(even if n and self.spread == "even" else n) for n in real]

    @property
    def mixing(self) -> Mixing:
        return Mixing(synthetic_fraction=self.synthetic_fraction, own_variants=self.own_variants)

    def under(self, rule: PoolRule | None) -> Self:
        """These settings or, under the `authors` policy, those of the method's published `rule`."""
        if self.policy == "matched" or rule is None:
            return self
        return self.changed(floor=1, **rule.model_dump(exclude_none=True))


class Generation(NamedTuple):
    generator: GeneratorSettings
    tuning: Recipe | None
    sampling: Sampling


class Budget(Settings):
    """How much tuning some settings have had."""

    tries: PositiveInt
    seeds: tuple[NonNegativeInt, ...]
    on: str
    """The suite and the dataset."""


class Config(Settings):
    """All of a run's settings. Each method and each suite adds a table under its name."""

    precision: Precision = "auto"
    workers: PositiveInt | None = None
    """Stages that run at once."""
    replicas: PositiveInt = 1
    """The most workers that one training is spread over."""
    threads: PositiveInt | None = None
    """CPU threads for each worker. None shares the cores out evenly."""
    memory_gb: PositiveFloat | None = None
    """Main memory for each worker, in GiB. None is estimated from each stage's models."""
    test_images_per_class: PositiveInt | None = None
    score_on: Literal["test", "validation", "held-out"] = "test"
    """The last two are for choosing settings. `held-out` is all that the split leaves out."""
    add_copies: bool = True
    """Whether `copies` joins every `run` that has a synthesizer."""
    search: dict[str, JsonValue] = Field(default_factory=dict)
    """For `tune`: a search space for a method, or for the `classifier`, in place of its own."""
    tuned: dict[str, Budget] | None = None
    """The budget of each method or backbone. `tune` writes it, and tables state it."""
    longtail: LongTailSettings = LongTailSettings()
    own_data: OwnData = OwnData()
    pool: PoolSettings = PoolSettings()
    outside_pools: OutsidePools = OutsidePools()
    vlm: VlmSettings = VlmSettings()
    left_out: dict[str, str] = Field(default_factory=dict)
    """The methods that a whole table leaves out in this profile, each with the reason."""
    meta_class: Name = "object"
    """What prompts may call a class whose dataset gives no broader name."""
    meta_classes: dict[str, Name] = Field(default_factory=dict)
    """The same for single classes, by name."""
    captioner: TextModelSettings | None = None
    """Captions the training images that have no caption. None uses a template."""
    prompts: PromptSettings = PromptSettings()
    generator: GeneratorSettings
    same_base: bool = False
    """Put every method that can be moved on `generator`, and not on its authors' base."""
    tuning: Recipe | None = None
    """If set, the whole generator is first tuned on the training split, for all methods."""
    sampling: Sampling = Sampling()
    backbone: str
    backbones: dict[str, ClassifierSettings]
    rebalance_views: PositiveInt = 4
    """Augmented views of each image whose features the re-balancers train on."""

    def of(self, entry: Entry) -> Settings:
        settings: Settings = getattr(self, entry.lead.name)
        return settings

    def learner(self, entry: Entry, backbone: str) -> LearnerSettings:
        """A learner's settings. One that needs CLIP is given that of the `backbone`."""
        settings = self.of(entry)
        assert isinstance(settings, LearnerSettings)
        return (
            settings.changed(encoder=self.backbones[backbone].clip)
            if entry.needs_clip
            else settings
        )

    def synthesizer(self, entry: Entry) -> SynthesizerSettings:
        settings = self.of(entry)
        assert isinstance(settings, SynthesizerSettings)
        return settings

    def pool_for(self, entry: Entry) -> PoolSettings:
        return self.pool.under(self.synthesizer(entry).authors)

    def generation(self, entry: Entry) -> Generation:
        """A synthesizer's base, its tuning and its sampling. A method's own base is not tuned."""
        settings = self.synthesizer(entry)
        tuning = None if settings.generator else self.tuning
        generator, sampling = (
            settings.generator or self.generator,
            settings.sampling or self.sampling,
        )
        return Generation(generator, tuning, sampling)
