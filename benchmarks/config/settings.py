"""All of a run's settings."""

from typing import Annotated, NamedTuple

from pydantic import Field, PositiveInt

from benchmarks.classifier.settings import ClassifierSettings
from benchmarks.suites.settings import FewShot, LongTail, OwnData, PoolSettings, Sweep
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


class Config(Settings):
    """The harness's settings. Each registered method adds a table under its own name."""

    precision: Precision = "auto"
    workers: PositiveInt | None = None
    """Stages that run at once."""
    replicas: PositiveInt = 1
    """The most workers that one training is spread over."""
    test_images_per_class: PositiveInt | None = None
    longtail: LongTail
    fewshot: FewShot = FewShot()
    sweep: Sweep = Sweep()
    own_data: OwnData = OwnData()
    pool: PoolSettings = PoolSettings()
    meta_class: Name = "object"
    """What prompts may call a class whose dataset gives no broader name."""
    meta_classes: dict[str, Name] = Field(default_factory=dict)
    """The same for single classes, by name."""
    captioner: TextModelSettings | None = None
    """Captions the training images that have no caption. None uses a template."""
    prompts: PromptSettings = PromptSettings()
    generator: GeneratorSettings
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

    def generation(self, entry: Entry) -> Generation:
        """A synthesizer's base, its tuning and its sampling. A method's own base is not tuned."""
        own = self.synthesizer(entry)
        tuning = None if own.generator else self.tuning
        return Generation(own.generator or self.generator, tuning, own.sampling or self.sampling)
