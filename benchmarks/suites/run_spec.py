"""The specification of a run: all that the user asked for, checked before any data is read."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any, Self

from benchmarks.datasets.catalogue import open_dataset
from benchmarks.datasets.dataset import Dataset, DatasetEntry
from benchmarks.engine.cluster import cluster_machine, connect, node_resources
from benchmarks.engine.graph import Graph
from benchmarks.engine.machine import GIB, Machine, has_gpu
from benchmarks.engine.photos import Photos
from benchmarks.engine.reuse import Choices
from benchmarks.suites.backbones import clip_backbones
from benchmarks.suites.config import Assignment, as_toml, find_profile, load_config
from benchmarks.suites.registry import SUITES
from benchmarks.suites.settings import Config, PoolSettings
from benchmarks.suites.suite import Protocol, Study, Suite
from benchmarks.suites.tree import Tree, flatten
from benchmarks.suites.trial import TrialSpec
from methods import registry
from methods.data.images import Category
from methods.entry import ZERO_SHOT, Entry
from methods.errors import InputError, choose
from methods.text.scenes import BANKS, setting_for

NEUTRAL = {
    *("workers", "replicas", "threads", "memory_gb", "precision", "prompts"),
    *("add_copies", "search", "tuned"),
}
"""A change to these does not count as a departure from the profile. `prompts` is one of them
because the paper's prompts came from an endpoint, which the profile cannot name for a user."""
READ_IN_A_DRY_RUN = 20_000
"""More new photos than this would take minutes to check."""


class MisfitError(InputError):
    """Each of a method's settings is valid, and they do not work together."""


@dataclass(frozen=True)
class Execution:
    """Where and how stages run. Results depend on it only through the number of threads."""

    cluster: str | None = None
    in_process: bool = False
    choices: Choices = field(default_factory=Choices)
    dry_run: bool = False
    download_only: bool = False
    one_at_a_time: bool = False
    """Whether each stage has all the cores, unless the user has set `workers`."""

    @property
    def runs_nothing(self) -> bool:
        return self.dry_run or self.download_only

    def __post_init__(self) -> None:
        if self.cluster and self.in_process:
            raise InputError("--in-process uses no cluster. Leave out one of the two options.")

    def has_gpus(self) -> bool:
        if not self.cluster:
            return has_gpu()
        connect(self.cluster)
        return any(node.gpus for node in node_resources().values())

    def machine(self, config: Config, cache: Path) -> Machine:
        workers = config.workers or (1 if self.one_at_a_time else None)
        wishes = (config.precision, workers, config.replicas, config.threads)
        if self.cluster:
            machine = cluster_machine(self.cluster, cache, *wishes)
        else:
            machine = Machine.detect(*wishes, cache)
        if self.in_process:  # Replicas are other processes, and change no result.
            machine = replace(machine, in_process=True, slots=1, replicas=1)
        memory = int(config.memory_gb * GIB) if config.memory_gb else None
        return replace(machine, memory=memory, has_chosen_workers=bool(config.workers))


@dataclass(frozen=True, kw_only=True)
class RunSpec:
    suite: Suite[Any]
    protocol: Protocol[Any]
    """The suite itself or, for a study, the protocol that it runs on."""
    dataset: DatasetEntry
    profile: str
    config: Config
    methods: list[Entry]
    rebalancers: list[Entry]
    backbones: list[str]
    seeds: list[int]
    differences: dict[str, Any]
    """The settings that differ from the profile's, with their values."""
    execution: Execution
    file: Path | None
    assignments: Sequence[Assignment]
    """With `file`, the settings that the user gave."""

    @classmethod
    def check(
        cls,
        *,
        methods: Sequence[str],
        dataset: DatasetEntry,
        profile: str | None,
        seeds: Sequence[int],
        suite: Suite[Any] = SUITES["longtail"],
        backbones: Sequence[str] = (),
        rebalancers: Sequence[str] = (),
        file: Path | None = None,
        assignments: Sequence[Assignment] = (),
        execution: Execution | None = None,
    ) -> Self:
        """Resolves the names and loads the settings. Raises InputError if they cannot be run."""
        named = {registry.method(name) for name in methods}
        second_stages = list(dict.fromkeys(map(registry.rebalancer, rebalancers)))
        execution = execution or Execution()
        profile = default_profile(profile, dataset, execution)
        config, protocol = load_config(profile, dataset, suite, file, assignments), suite
        if isinstance(suite, Study):
            protocol = SUITES[suite.settings(config).protocol]
            config = load_config(profile, dataset, protocol, file, assignments)
        assert isinstance(protocol, Protocol)
        differences = _differences(config, load_config(profile, dataset, protocol))
        backbones, config = suite.choose_backbones(backbones, config, protocol)
        run = cls(
            suite=suite,
            protocol=protocol,
            dataset=dataset,
            profile=profile,
            config=config,
            methods=registry.in_order(named),
            rebalancers=second_stages,
            backbones=backbones,
            seeds=list(seeds),
            differences=differences,
            execution=execution,
            file=file,
            assignments=assignments,
        )
        run._refuse_misfits()
        return run

    @property
    def changed(self) -> list[str]:
        """The keys of those `differences` that can move a result."""
        return [key for key in self.differences if key.partition(".")[0] not in NEUTRAL]

    def difference_notes(self) -> list[str]:
        # A variant differs wherever the method that it inherits from does.
        heirs = {e.name for e in registry.entries() if e.inherits and e not in self.entries}
        shown = {k: v for k, v in self.differences.items() if k.partition(".")[0] not in heirs}
        values = (f"{key} = {json.dumps(value)}" for key, value in shown.items())
        return [f"Differs from the profile: {', '.join(values)}."] if shown else []

    def as_toml(self) -> str:
        """The resolved settings, without the tables of methods and backbones that it lacks."""
        unused = {entry.name for entry in registry.entries() if entry not in self.entries}
        tree = self.config.model_dump(mode="json", exclude=unused)
        wanted = {*self.backbones, self.config.backbone}
        tree["backbones"] = {name: s for name, s in tree["backbones"].items() if name in wanted}
        return f"# {self.suite.name} on {self.dataset.name}, {self.profile}\n{as_toml(tree)}"

    @property
    def suites(self) -> list[Suite[Any]]:
        """The protocol, and then any study on it."""
        return list(dict.fromkeys([self.protocol, self.suite]))

    @property
    def entries(self) -> list[Entry]:
        """Every registered method and re-balancer that it uses, alone or combined."""
        members = (entry for method in self.methods for entry in method.members)
        return list(dict.fromkeys([*members, *self.rebalancers]))

    def backbones_of(self, method: Entry) -> list[str]:
        if method.needs_clip and self.config.backbones.keys() >= set(self.backbones):
            return clip_backbones(method, self.backbones, self.config.backbones)
        # A learner brings a backbone, so it runs only once.
        return self.backbones[:1] if method.learner else self.backbones

    def grid(self) -> Iterator[TrialSpec]:
        """The trials that each seed has."""
        others = (name for method in self.methods for name in self.backbones_of(method))
        for backbone, method in product(dict.fromkeys([*self.backbones, *others]), self.methods):
            if backbone not in self.backbones_of(method):
                continue
            second_stages = self.rebalancers if method.name != ZERO_SHOT else []
            pools: Sequence[PoolSettings | None] = [None]
            if method.kind == "synthesizer":
                pools = self.suite.pool_variants(self.config, method)
            for pool, rebalancer in product(pools, [None, *second_stages]):
                yield TrialSpec(method, backbone, rebalancer, pool)

    def with_settings(self, *layers: Tree) -> Self:
        """The run as it would be if the user had set these too."""
        again = self.check(
            suite=self.suite,
            methods=[entry.name for entry in self.methods if not entry.folder],
            rebalancers=[entry.name for entry in self.rebalancers],
            backbones=[name for name in self.backbones if name in self.config.backbones],
            dataset=self.dataset,
            profile=self.profile,
            seeds=self.seeds,
            file=self.file,
            assignments=[*self.assignments, *layers],
            execution=self.execution,
        )
        return replace(again, methods=self.methods)

    def with_copies(self) -> Self:
        """A pool also re-samples the classes. Only `copies` shows how much of a gain that is."""
        if not (self.config.add_copies and any(m.kind == "synthesizer" for m in self.methods)):
            return self
        # Each pool gets a control with the same learner and rules.
        copies, pools = (
            registry.method("copies"),
            [m for m in self.methods if m.kind == "synthesizer"],
        )
        controls = (registry.combination([copies, *method.members[1:]]) for method in pools)
        return replace(self, methods=registry.in_order([*self.methods, *controls]))

    def _refuse_misfits(self) -> None:
        config = self.config
        for entry in self.entries:
            if reason := self.suite.refusal(entry):
                raise InputError(
                    f"'{entry.name}' cannot run in the {self.suite.name} suite: {reason}."
                )
            if entry.needs_clip and not self.backbones_of(entry):
                raise InputError(
                    f"'{entry.name}' cannot run here: it needs a CLIP backbone with a ViT, and "
                    "this profile has none. Use --profile cpu or gpu."
                )
            if entry.kind == "synthesizer":
                generator, _, sampling = config.generation(entry)
                try:
                    config.synthesizer(entry).check(generator, sampling)
                except InputError as error:
                    raise MisfitError(f"'{entry.name}' cannot run here: {error}.") from None
        for suite in self.suites:
            suite.check(self)
        tuned_on = {budget.on.partition(" on ")[2] for budget in (config.tuned or {}).values()}
        is_tuned = config.score_on != "test" or self.dataset.title in tuned_on
        if config.own_data.rotate_test and is_tuned:
            raise InputError(
                "With own_data.rotate_test, every photo is some seed's test image, so settings "
                "cannot be chosen on any of them. Tune and run without it."
            )

    def only_synthesizers(self) -> None:
        if others := [entry.name for entry in self.methods if not entry.renders or entry.parts]:
            raise InputError(f"'{others[0]}' is no way to make images. Name a method such as sca.")
        if not self.methods:
            raise InputError("Name a method, such as sca.")

    def open(self, data_root: Path, cache: Path, only_train: bool = False) -> tuple[Dataset, Graph]:
        """Reads the dataset's index and looks at the machine. Returns an empty graph for them."""
        config, execution, cache = self.config, self.execution, cache.resolve()
        photos = Photos(cache, READ_IN_A_DRY_RUN if execution.runs_nothing else None)
        dataset = open_dataset(self.dataset, data_root, config.own_data, photos, only_train)
        classes = _with_meta_classes(dataset.train.classes, config)
        folds = tuple((replace(train, classes=classes), test) for train, test in dataset.folds)
        dataset = replace(dataset, train=replace(dataset.train, classes=classes), folds=folds)
        if config.prompts.scenes or self.dataset.source:
            setting = config.prompts.scenes or setting_for(category.meta for category in classes)
            dataset = replace(dataset, scenes=BANKS[setting])
        return dataset, Graph(cache, execution.machine(config, cache), photos, execution.choices)


def default_profile(named: str | None, dataset: DatasetEntry, execution: Execution) -> str:
    return find_profile(named or dataset.profile or ("gpu" if execution.has_gpus() else "cpu"))


def _differences(config: Config, usual: Config) -> dict[str, Any]:
    ours, theirs = (dict(flatten(c.model_dump(mode="json"))) for c in (config, usual))
    keys = sorted(ours.keys() | theirs.keys())
    return {key: ours.get(key) for key in keys if ours.get(key) != theirs.get(key)}


def _with_meta_classes(classes: Sequence[Category], config: Config) -> tuple[Category, ...]:
    names = [category.title for category in classes]
    given = {choose("class", name, names): meta for name, meta in config.meta_classes.items()}
    return tuple(
        replace(category, meta=given.get(name) or category.meta or config.meta_class)
        for name, category in zip(names, classes, strict=True)
    )
