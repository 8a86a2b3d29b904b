"""What every command that runs methods is given: checked first, and then fitted to the data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from benchmarks.commands.options import parse_seeds
from benchmarks.config.backbones import choose_backbones
from benchmarks.config.load import Assignment, find_profile, load_config
from benchmarks.config.settings import Config
from benchmarks.datasets.catalogue import DATASETS, DatasetEntry, own_data
from benchmarks.graph.machine import Machine, has_gpu
from benchmarks.suites.catalogue import SUITES, Suite
from methods import registry
from methods.entry import Entry
from methods.errors import InputError, choose

if TYPE_CHECKING:
    from benchmarks.datasets.dataset import Dataset
    from benchmarks.graph.stages import Graph
    from methods.data.images import Category

READ_IN_A_DRY_RUN = 20_000
"""More new photos than this would take minutes to check."""


@dataclass(frozen=True, kw_only=True)
class Setup:
    suite: Suite
    protocol: Suite
    """The suite itself or, for a sweep, the one that it sweeps."""
    dataset: DatasetEntry
    profile: str
    config: Config
    methods: list[Entry]
    backbones: list[str]
    seeds: list[int]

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
    ) -> Self:
        named = {registry.method(name) for name in methods}
        chosen = [entry for entry in registry.entries() if entry in named]
        profile = find_profile(profile or dataset.profile or ("gpu" if has_gpu() else "cpu"))
        config, protocol = load_config(profile, dataset, suite, file, assignments), suite
        if suite.name == "sweep":
            protocol = SUITES[config.sweep.protocol]
            config = load_config(profile, dataset, protocol, file, assignments)
        models = choose_backbones(
            backbones or [config.backbone], config.backbones, protocol.few_shot
        )
        setup = cls(
            suite=suite,
            protocol=protocol,
            dataset=dataset,
            profile=profile,
            config=config.changed(backbones=config.backbones | models),
            methods=chosen,
            backbones=list(models),
            seeds=parse_seeds(seeds),
        )
        setup._refuse_misfits()
        return setup

    def _refuse_misfits(self) -> None:
        if self.protocol.shifted and not self.dataset.has_shift:
            able = " or ".join(entry.name for entry in DATASETS.values() if entry.has_shift)
            raise InputError(
                f"The ood suite needs test images with moved backgrounds, and "
                f"{self.dataset.title} has none. Use --dataset {able} (which trains on CUB)."
            )
        for entry in self.methods:
            if entry.kind == "synthesizer":
                self.config.synthesizer(entry).check(self.config.generation(entry).sampling)
        if self.suite.name == "sweep":
            replace(
                self, methods=[m for m in self.methods if m.name != "vanilla"]
            ).only_synthesizers()

    @classmethod
    def for_photos(
        cls,
        photos: str,
        method: str,
        profile: str | None,
        seed: int,
        file: Path | None,
        assignments: Sequence[Assignment],
    ) -> Self:
        """One synthesizer on the user's own data."""
        setup = cls.check(
            methods=[method],
            dataset=own_data(photos),
            profile=profile,
            seeds=str(seed),
            file=file,
            assignments=assignments,
        )
        setup.only_synthesizers()
        return setup

    def only_synthesizers(self) -> None:
        if others := [entry.name for entry in self.methods if entry.kind != "synthesizer"]:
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
        machine = Machine.detect(config.precision, config.workers, config.replicas)
        return dataset, Graph(cache, machine, photos)


def _with_meta_classes(classes: Sequence["Category"], config: Config) -> tuple["Category", ...]:
    names = [category.title for category in classes]
    own = {choose("class", name, names): meta for name, meta in config.meta_classes.items()}
    return tuple(
        replace(category, meta=own.get(name) or category.meta or config.meta_class)
        for name, category in zip(names, classes, strict=True)
    )
