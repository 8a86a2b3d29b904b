"""Checks what the user typed. Nothing slow is imported until all of it has passed."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from benchmarks.config.load import Config, find_profile, load_config
from benchmarks.datasets.catalogue import DatasetEntry, find_dataset
from methods import registry
from methods.errors import InputError
from methods.settings import SynthesizerSettings

if TYPE_CHECKING:
    from benchmarks.datasets.dataset import Dataset
    from benchmarks.graph.stages import Graph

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


@dataclass(frozen=True)
class Setup:
    """What every command that runs methods is given."""

    dataset: DatasetEntry
    profile: str
    config: Config
    methods: list[registry.Entry]
    seeds: list[int]

    @classmethod
    def check(
        cls,
        *,
        methods: Sequence[str],
        dataset: str,
        profile: str | None,
        seeds: str,
        file: Path | None,
        assignments: Sequence[str],
    ) -> "Setup":
        named = {registry.method(name) for name in methods}
        chosen = [entry for entry in registry.entries() if entry in named]
        entry = find_dataset(dataset)
        profile = find_profile(profile or entry.profile)
        config = load_config(profile, entry.longtail, file, assignments)
        for settings in map(config.of, chosen):
            if isinstance(settings, SynthesizerSettings):
                settings.check(config.sampling)
        return cls(entry, profile, config, chosen, parse_seeds(seeds))

    def open(self, data_root: Path, cache: Path) -> tuple["Dataset", "Graph"]:
        """Read the dataset's index, and look at the machine."""
        from benchmarks.graph.digests import FileDigests
        from benchmarks.graph.machine import Machine
        from benchmarks.graph.stages import Graph

        load = resolve_name(self.dataset.loader)
        dataset = load(data_root.expanduser().resolve(), FileDigests(cache))
        return dataset, Graph(cache, Machine.detect(self.config.precision, self.config.workers))
