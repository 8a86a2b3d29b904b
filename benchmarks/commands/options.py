"""Checks what the user typed. Nothing slow is imported until all of it has passed."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from benchmarks.config.load import Assignment, find_profile, load_config
from benchmarks.config.settings import Config
from benchmarks.datasets.catalogue import OWN_PHOTOS, DatasetEntry
from benchmarks.graph.machine import Machine, has_gpu
from methods import registry
from methods.entry import Entry
from methods.errors import InputError, choose

if TYPE_CHECKING:
    from benchmarks.datasets.dataset import Dataset
    from benchmarks.graph.stages import Graph
    from methods.data.images import Category

SUITES = {"longtail": "Long-tailed training data; head, mid and tail accuracy (Table 3)"}


def split(text: str | None) -> list[str]:
    return [part.strip() for part in (text or "").split(",") if part.strip()]


def parse_seeds(text: str) -> list[int]:
    parts = split(text)
    if not parts or not all(part.isdecimal() for part in parts):
        raise InputError(f"--seeds takes whole numbers, such as 0,1,2, not '{text}'.")
    return list(dict.fromkeys(map(int, parts)))


def writable(folder: Path) -> Path:
    folder = folder.expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder} ({error.strerror}). Name another folder."
        ) from error
    return folder


def unused(folder: Path) -> Path:
    """A place for a new folder. What a user has there is never overwritten."""
    folder = folder.expanduser().resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder. Name a new one.")
    writable(folder.parent)
    return folder


def apart(*folders: Path) -> None:
    """In a set of images, any other folder would pass for a class."""
    for outer, inner in permutations(folders, 2):
        if inner.expanduser().resolve().is_relative_to(outer.expanduser().resolve()):
            raise InputError(f"{inner} is inside {outer}. Name folders that lie apart.")


@dataclass(frozen=True)
class Setup:
    """What every command that runs methods is given."""

    dataset: DatasetEntry
    profile: str
    config: Config
    methods: list[Entry]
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
    ) -> "Setup":
        named = {registry.method(name) for name in methods}
        chosen = [entry for entry in registry.entries() if entry in named]
        profile = find_profile(profile or dataset.profile or ("gpu" if has_gpu() else "cpu"))
        config = load_config(profile, dataset.longtail, file, assignments)
        for entry in chosen:
            if entry.kind == "synthesizer":
                config.synthesizer(entry).check(config.generation(entry).sampling)
        return cls(dataset, profile, config, chosen, parse_seeds(seeds))

    @classmethod
    def for_photos(
        cls,
        method: str,
        profile: str | None,
        seed: int,
        file: Path | None,
        assignments: Sequence[Assignment],
    ) -> "Setup":
        """One synthesizer on the user's own folder."""
        setup = cls.check(
            methods=[method],
            dataset=OWN_PHOTOS,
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

    def open(self, data_root: Path, cache: Path) -> tuple["Dataset", "Graph"]:
        """Read the dataset's index, and look at the machine."""
        from benchmarks.graph.digests import FileDigests
        from benchmarks.graph.stages import Graph

        config, load = self.config, resolve_name(self.dataset.loader)
        dataset = load(data_root.expanduser().resolve(), FileDigests(cache))
        classes = _with_meta_classes(dataset.train.classes, config)
        dataset = replace(dataset, train=replace(dataset.train, classes=classes))
        return dataset, Graph(
            cache, Machine.detect(config.precision, config.workers, config.replicas)
        )


def _with_meta_classes(classes: Sequence["Category"], config: Config) -> tuple["Category", ...]:
    names = [category.folder or category.name for category in classes]
    own = {choose("class", name, names): meta for name, meta in config.meta_classes.items()}
    return tuple(
        replace(category, meta=own.get(name) or category.meta or config.meta_class)
        for name, category in zip(names, classes, strict=True)
    )
