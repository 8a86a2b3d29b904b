"""What every command that runs methods is given: checked first, and then fitted to the data."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from benchmarks.classifier.settings import ClassifierSettings
from benchmarks.commands.options import parse_seeds
from benchmarks.config.backbones import choose_backbones
from benchmarks.config.load import Assignment, find_profile, load_config
from benchmarks.config.settings import Config
from benchmarks.config.tree import Tree, flatten
from benchmarks.datasets.catalogue import DATASETS, DatasetEntry, own_data
from benchmarks.graph.choices import Choices
from benchmarks.graph.machine import Machine, has_gpu
from benchmarks.graph.needs import GIB
from benchmarks.report.experiments import STAND_INS
from benchmarks.suites.catalogue import SUITES, Suite, find_suite, misfit
from methods import registry
from methods.entry import Entry
from methods.errors import InputError, choose

if TYPE_CHECKING:
    from benchmarks.datasets.dataset import Dataset
    from benchmarks.graph.stages import Graph
    from methods.data.images import Category

NEUTRAL = {
    *("workers", "replicas", "threads", "memory_gb", "precision", "prompts"),
    *("add_copies", "search", "tuned"),
}
"""The paper's own prompts came from an endpoint, which the profile cannot name for a user."""
READ_IN_A_DRY_RUN = 20_000
"""More new photos than this would take minutes to check."""


class MisfitError(InputError):
    """Each of a method's settings is valid, and they do not work together."""


def borrows_protocol(suite: Suite) -> bool:
    """Whether it learns from another suite's split, which the profile chooses."""
    return suite.name == "sweep" or suite.measures_pools


def split_protocol(name: str) -> Suite:
    """A suite whose training split is its own."""
    if borrows_protocol(suite := find_suite(name)):
        raise InputError(
            f"The split of {suite.name} depends on the profile. Give --suite the protocol that "
            "your run uses: conventional, fewshot, longtail or ood."
        )
    return suite


@dataclass(frozen=True, kw_only=True)
class Setup:
    suite: Suite
    protocol: Suite
    """The suite itself or, where it runs on another's split, that one."""
    dataset: DatasetEntry
    profile: str
    config: Config
    methods: list[Entry]
    rebalancers: list[Entry]
    backbones: list[str]
    seeds: list[int]
    changed: list[str]
    """The settings that differ from the profile's, of those that can move a result."""
    cluster: str | None = None
    choices: Choices = field(default_factory=Choices)
    file: Path | None = None
    assignments: Sequence[Assignment] = ()
    """With `file`, the settings that the user gave."""

    @classmethod
    def check(
        cls,
        *,
        methods: Sequence[str],
        dataset: DatasetEntry,
        profile: str | None,
        seeds: str,
        file: Path | None,
        assignments: Sequence[Assignment],
        suite: Suite = SUITES["longtail"],
        backbones: Sequence[str] = (),
        rebalancers: Sequence[str] = (),
        cluster: str | None = None,
    ) -> Self:
        named = {registry.method(name) for name in methods}
        second = list(dict.fromkeys(map(registry.rebalancer, rebalancers)))
        chosen = [entry for entry in registry.entries() if entry in named]
        profile = default_profile(profile, dataset, cluster)
        config, protocol = load_config(profile, dataset, suite, file, assignments), suite
        if borrows_protocol(suite):
            protocol = SUITES[(config.quality if suite.measures_pools else config.sweep).protocol]
            config = load_config(profile, dataset, protocol, file, assignments)
        changed = _changed(config, load_config(profile, dataset, protocol))
        if suite.measures_pools:  # Its expert is the default backbone, whichever ones are tested.
            expert = choose_backbones([config.backbone], config.backbones, frozen=False)
            config = config.changed(
                backbone=next(iter(expert)), backbones=config.backbones | expert
            )
        models: dict[str, ClassifierSettings]
        if suite.name == "vlm":
            models, names = {}, [_vlm_name(config, backbones)]
        elif suite.name == "quality":
            models, names = {}, []
        else:
            models = choose_backbones(
                backbones or [config.backbone], config.backbones, protocol.few_shot
            )
            names = list(models)
        setup = cls(
            suite=suite,
            protocol=protocol,
            dataset=dataset,
            profile=profile,
            config=config.changed(backbones=config.backbones | models),
            methods=chosen,
            rebalancers=second,
            backbones=names,
            seeds=parse_seeds(seeds),
            changed=changed,
            cluster=cluster,
            file=file,
            assignments=assignments,
        )
        setup._refuse_misfits()
        return setup

    def with_settings(self, *layers: Tree) -> Self:
        """As if the user had set these too."""
        again = self.check(
            suite=self.suite,
            methods=[entry.name for entry in self.methods if not entry.folder],
            rebalancers=[entry.name for entry in self.rebalancers],
            backbones=[name for name in self.backbones if name in self.config.backbones],
            dataset=self.dataset,
            profile=self.profile,
            seeds=",".join(map(str, self.seeds)),
            file=self.file,
            assignments=[*self.assignments, *layers],
            cluster=self.cluster,
        )
        return replace(again, methods=self.methods, choices=self.choices)

    def with_copies(self) -> Self:
        """A pool also re-samples the classes. Only `copies` shows how much of a gain that is."""
        if not (self.config.add_copies and any(m.kind == "synthesizer" for m in self.methods)):
            return self
        named = {*self.methods, registry.method("copies")}
        return replace(self, methods=[entry for entry in registry.entries() if entry in named])

    def _refuse_misfits(self) -> None:
        if self.protocol.shifted and not self.dataset.has_shift:
            able = " or ".join(entry.name for entry in DATASETS.values() if entry.has_shift)
            raise InputError(
                f"The ood suite needs test images with moved backgrounds, and "
                f"{self.dataset.title} has none. Use --dataset {able} (which trains on CUB)."
            )
        config = self.config
        for entry in (*self.methods, *self.rebalancers):
            if reason := misfit(entry, self.suite):
                raise InputError(
                    f"'{entry.name}' cannot run in the {self.suite.name} suite: {reason}."
                )
            if entry.kind == "synthesizer":
                generator, _, sampling = config.generation(entry)
                try:
                    config.synthesizer(entry).check(generator, sampling)
                except InputError as error:
                    raise MisfitError(f"'{entry.name}' cannot run here: {error}.") from None
        if self.suite.name == "sweep":
            if config.pool.policy == "authors":
                raise InputError("A sweep sets K and P itself. Leave pool.policy at matched.")
            if not any(entry.kind == "synthesizer" for entry in self.methods):
                raise InputError("A sweep needs a method that makes images, such as sca.")
        if config.score_on == "held-out" and self.protocol.shifted:
            raise InputError("Held-out images have no moved backgrounds. Use score_on=validation.")

    @classmethod
    def for_photos(
        cls,
        photos: str,
        method: str,
        profile: str | None,
        seed: int,
        file: Path | None,
        assignments: Sequence[Assignment],
        cluster: str | None = None,
    ) -> Self:
        """One synthesizer on the user's own data."""
        setup = cls.check(
            methods=[method],
            dataset=own_data(photos),
            profile=profile,
            seeds=str(seed),
            file=file,
            assignments=assignments,
            cluster=cluster,
        )
        setup.only_synthesizers()
        if not profile:
            setup._refuse_stand_in(photos)
        if not (setup.config.workers or cluster or has_gpu()):
            # Its trainings come one after another, so each may as well have every core.
            setup = replace(setup, config=setup.config.changed(workers=1))
        return setup

    def _refuse_stand_in(self, photos: str) -> None:
        (method,), photos = self.methods, shlex.quote(photos)
        if method.uses_generator and self.config.generation(method).generator.model in STAND_INS:
            augment = f"python -m benchmarks augment {photos} --out NEW"
            raise InputError(
                "There is no GPU here, and the small stand-in generator that runs without one "
                "makes images that lower accuracy on photos. These work:\n"
                f"  On a machine with a GPU: {augment} --method {method.name}\n"
                "  To see what helps without a generator: python -m benchmarks run --suite "
                f"longtail --dataset {photos} --methods copies,mixup --rebalance crt\n"
                f"  To try the steps all the same: {augment} --profile cpu\n"
                'In Python, the last is profile="cpu".'
            )

    def only_synthesizers(self) -> None:
        if others := [entry.name for entry in self.methods if not entry.renders]:
            raise InputError(f"'{others[0]}' makes no images. Name a method such as sca.")
        if not self.methods:
            raise InputError("Name a method, such as sca.")

    def open(
        self, data_root: Path, cache: Path, *, dry_run: bool = False, only_train: bool = False
    ) -> tuple["Dataset", "Graph"]:
        """Read the dataset's index, and look at the machine."""
        from benchmarks.datasets.opening import open_dataset
        from benchmarks.graph.photos import Photos
        from benchmarks.graph.stages import Graph

        config, photos = (
            self.config,
            Photos(cache.resolve(), READ_IN_A_DRY_RUN if dry_run else None),
        )
        dataset = open_dataset(self.dataset, data_root, config.own_data, photos, only_train)
        classes = _with_meta_classes(dataset.train.classes, config)
        dataset = replace(dataset, train=replace(dataset.train, classes=classes))
        return dataset, Graph(cache, self._machine(cache.resolve()), photos, self.choices)

    def _machine(self, cache: Path) -> Machine:
        config = self.config
        wishes = (config.precision, config.workers, config.replicas, config.threads)
        if self.cluster:
            from benchmarks.execution.cluster import cluster_machine

            machine = cluster_machine(self.cluster, cache, *wishes)
        else:
            machine = Machine.detect(*wishes, cache)
        return replace(machine, memory=int(config.memory_gb * GIB) if config.memory_gb else None)


def default_profile(named: str | None, dataset: DatasetEntry, cluster: str | None = None) -> str:
    return find_profile(named or dataset.profile or ("gpu" if _has_gpus(cluster) else "cpu"))


def _has_gpus(cluster: str | None) -> bool:
    if not cluster:
        return has_gpu()
    from benchmarks.execution.cluster import connect, rooms

    connect(cluster)
    return any(node.gpus for node in rooms().values())


def _changed(config: Config, usual: Config) -> list[str]:
    own, theirs = (dict(flatten(c.model_dump(exclude=NEUTRAL))) for c in (config, usual))
    return sorted(key for key in own.keys() | theirs.keys() if own.get(key) != theirs.get(key))


def _vlm_name(config: Config, backbones: Sequence[str]) -> str:
    if backbones or not config.vlm.model:
        raise InputError(
            "The vlm suite takes no --backbone, and needs Qwen2.5-VL. Use --profile gpu or paper, "
            "or --set vlm.model.model=NAME."
        )
    return Path(config.vlm.model.model).name


def _with_meta_classes(classes: Sequence["Category"], config: Config) -> tuple["Category", ...]:
    names = [category.title for category in classes]
    own = {choose("class", name, names): meta for name, meta in config.meta_classes.items()}
    return tuple(
        replace(category, meta=own.get(name) or category.meta or config.meta_class)
        for name, category in zip(names, classes, strict=True)
    )
