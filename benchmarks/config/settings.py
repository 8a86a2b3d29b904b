"""All of a run's settings."""

from typing import Annotated, Literal, NamedTuple

from pydantic import Field, JsonValue, NonNegativeInt, PositiveFloat, PositiveInt

from benchmarks.classifier.settings import ClassifierSettings
from benchmarks.quality.settings import QualitySettings
from benchmarks.suites.settings import FewShot, LongTail, OutsidePools, OwnData, PoolSettings, Sweep
from benchmarks.vlm.settings import VlmSettings
from methods.entry import Entry
from methods.settings import (
    GeneratorSettings,
    Recipe,
    Sampling,
    Settings,
    SynthesizerSettings,
    TextModelSettings,
)
from methods.text.settings import PromptSettings
from methods.workspace import Precision

Name = Annotated[str, Field(min_length=1)]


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
    """The harness's settings. Each registered method adds a table under its own name."""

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
    """By method or backbone. `tune` writes it, and tables state it."""
    longtail: LongTail
    fewshot: FewShot = FewShot()
    sweep: Sweep = Sweep()
    own_data: OwnData = OwnData()
    pool: PoolSettings = PoolSettings()
    outside_pools: OutsidePools = OutsidePools()
    vlm: VlmSettings = VlmSettings()
    quality: QualitySettings = QualitySettings()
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
        settings: Settings = getattr(self, entry.name)
        return settings

    def synthesizer(self, entry: Entry) -> SynthesizerSettings:
        settings = self.of(entry)
        assert isinstance(settings, SynthesizerSettings)
        return settings

    def pool_for(self, entry: Entry) -> PoolSettings:
        return self.pool.under(self.synthesizer(entry).authors)

    def generation(self, entry: Entry) -> Generation:
        """A synthesizer's base, its tuning and its sampling. A method's own base is not tuned."""
        own = self.synthesizer(entry)
        tuning = None if own.generator else self.tuning
        return Generation(own.generator or self.generator, tuning, own.sampling or self.sampling)
