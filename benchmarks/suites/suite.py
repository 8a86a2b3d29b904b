"""What a suite is. A protocol has a split and a test. A study varies something on a protocol."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from benchmarks.datasets.dataset import Dataset, TestSet
from benchmarks.suites.backbones import choose_backbones
from benchmarks.suites.settings import Config, PoolSettings
from benchmarks.suites.tree import Tree
from benchmarks.suites.trial import SeedPlan, Trial, TrialSpec, lay_out_trial
from methods.data.images import ImageSet
from methods.entry import ZERO_SHOT, Entry
from methods.settings import ComputeCost, Settings

if TYPE_CHECKING:
    from benchmarks.suites.run_spec import RunSpec


class Suite[S: Settings]:
    """Base of protocols and studies. Its settings' class goes in the brackets."""

    name: str
    title: str
    """The start of its tables' titles."""
    summary = ""
    columns: tuple[str, ...] = ("top1", "top5")
    """The metrics in its table."""
    always: tuple[str, ...] = ("vanilla",)
    """The methods that it has, whichever are named."""
    default_methods: tuple[str, ...] = ()
    """Those that it has if none is named."""
    overrides: ClassVar[Tree] = {}
    """Settings that it puts over any profile's."""
    key_settings: tuple[str, ...] = ()
    """The settings that a written threshold always names, since its bound depends on them."""
    source = ""
    """For a plug-in, where its code is."""

    @property
    def table(self) -> str:
        """The key of its settings. Results with different values there never share a table."""
        return self.name

    @property
    def recorded_tables(self) -> tuple[str, ...]:
        """The keys of the settings that its records must state, besides those that all do."""
        return (self.table,)

    def settings(self, config: Config) -> S:
        settings: S = getattr(config, self.table)
        return settings

    def columns_for(self, protocol: Suite[Any], groups: Iterable[str]) -> tuple[str, ...]:
        """`groups` are those of the dataset's shifted test."""
        return self.columns

    def refusal(self, entry: Entry) -> str | None:
        """Why a method or a re-balancer cannot run in it, if it cannot."""
        return None

    def check(self, run: RunSpec) -> None:
        """Raises InputError if it cannot be run as specified. No data has been read yet."""

    def choose_backbones(
        self, names: Sequence[str], config: Config, protocol: Protocol[Any]
    ) -> tuple[list[str], Config]:
        """The models under test, from the `names` typed, and settings that define them all."""
        frozen = protocol.freezes_backbone
        chosen = choose_backbones(names or [config.backbone], config.backbones, frozen)
        return list(chosen), config.changed(backbones=config.backbones | chosen)

    def pool_variants(self, config: Config, method: Entry) -> list[PoolSettings]:
        """The pools that a synthesizer is tried with. One is rendered, and the rest are parts."""
        return [config.pool_for(method)]

    def trials(self, run: RunSpec, plans: Sequence[SeedPlan]) -> tuple[list[Trial], Config]:
        """All its trials, and the run's settings with any that follow from them filled in."""
        return [run.protocol.trial(plan, spec) for plan in plans for spec in run.grid()], run.config

    def headline_for(self, protocol: Protocol[Any], test: TestSet) -> str:
        """The metric by which methods are ranked."""
        return "top1"

    def notes(self, run: RunSpec, train: ImageSet, test: TestSet) -> Iterable[str]:
        """What a reader of its table must know."""
        return ()

    def point(self, settings: Mapping[str, Any]) -> str:
        """What tells apart the rows of one method, from a record's settings."""
        return ""


class Protocol[S: Settings](Suite[S]):
    """Chooses what each seed learns from, and what it is tested on.

    A plug-in derives from this, and usually defines only `split`.
    """

    freezes_backbone = False
    """Whether only a head is trained, unless the backbone's settings say otherwise."""

    def split(self, train: ImageSet, settings: S, seed: int) -> ImageSet:
        """Returns the images that a seed may learn from, with the labels that it is given.

        `train` is the dataset's whole training split. All randomness must come from `seed`.
        """
        return train

    def test_set(self, dataset: Dataset) -> TestSet:
        return TestSet(dataset.test)

    def validation_set(self, dataset: Dataset) -> TestSet | None:
        """If None, the harness finds validation images among the training images."""
        return dataset.validation

    def completed(self, config: Config, train: ImageSet) -> Config:
        """The settings, with those that follow from the sizes of the classes filled in."""
        longtail = config.longtail.with_imbalance(train.counts).with_groups(train.counts)
        return config.changed(longtail=longtail)

    def trial(self, plan: SeedPlan, spec: TrialSpec) -> Trial:
        return lay_out_trial(plan, spec)

    def training_costs(
        self, config: Config, spec: TrialSpec, train: ImageSet, pool: int
    ) -> list[ComputeCost]:
        """What it takes to train a trial's model, with a `pool` of so many images."""
        settings = config.backbones[spec.backbone]
        if learner := spec.method.learner:
            return config.learner(learner, spec.backbone).training_uses(len(train))
        if spec.method.name == ZERO_SHOT:
            return []
        if settings.frozen:  # The head's own steps take next to nothing.
            return [ComputeCost(settings.encoder, settings.views * (len(train) + pool))]
        return settings.training_uses(len(train))

    def training_steps(self, config: Config, spec: TrialSpec, images: int) -> int:
        """The steps for which a trial's model is trained."""
        return config.backbones[spec.backbone].training.steps_for(images)


class Study[S: Settings](Suite[S]):
    """Runs on the split and the test of the protocol that its `protocol` setting names."""
