"""Costly outputs that other code made of the same inputs. The user reuses them or has them redone.

An output's folder is named `INPUTS-CODE`, so such outputs differ only after the hyphen.
"""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

from benchmarks.engine.cache import METADATA_FOLDER, entries
from benchmarks.engine.job import Job, has_checkpoint, seconds_spent, warn_in
from benchmarks.engine.manifest import Origin
from benchmarks.files import write_text
from methods.errors import InputError, choose, comma_separated, few, plain

COSTLY_SECONDS = 300
"""An output of any kind is costly if it took a worker this long."""
ALL = "all"
Choice = Literal["reuse", "redo"]


@dataclass(frozen=True)
class Choices:
    """The kinds of stage after `--reuse` and `--redo`. One that is named goes before `all`."""

    reuse: Sequence[str] = ()
    redo: Sequence[str] = ()

    def __post_init__(self) -> None:
        if both := set(map(plain, self.reuse)) & set(map(plain, self.redo)):
            raise InputError(f"'{min(both)}' is after both --reuse and --redo. Choose one.")

    @classmethod
    def parse(cls, reuse: str, redo: str) -> Self:
        return cls(comma_separated(reuse), comma_separated(redo))

    def of(self, kind: str) -> Choice | None:
        for name in (plain(kind), ALL):
            if name in map(plain, self.reuse):
                return "reuse"
            if name in map(plain, self.redo):
                return "redo"
        return None

    def check(self, kinds: Iterable[str]) -> None:
        valid = [ALL, *sorted(set(kinds))]
        for name in (*self.reuse, *self.redo):
            choose("stage", name, valid)


@dataclass(frozen=True)
class EarlierOutput:
    """An output, or a checkpoint, that differs from a planned one only in its code."""

    folder: Path
    wanted: Job = field(repr=False)
    """The job that would make it with the present code."""
    changes: Sequence[str]
    choice: Choice | None
    """None until the user has chosen."""

    @property
    def is_finished(self) -> bool:
        return not self.folder.suffix

    @property
    def stands_in(self) -> bool:
        """Whether the plan uses it. It does until the user chooses, so that one run asks of all."""
        return self.is_finished and self.choice != "redo"


class EarlierOutputs:
    def __init__(self, cache: Path, choices: Choices) -> None:
        self.cache, self.choices = cache, choices
        self._listed: dict[Path, dict[str, list[Path]]] = {}

    def find(self, job: Job) -> EarlierOutput | None:
        """None if the job is done, or if to run it loses nothing costly."""
        if job.is_done:
            return None
        found = [old for old in self._alike(job) if old in self._origins and self._is_costly(old)]
        if not found:
            return None
        file = self._choice_file(job)
        remembered = file.read_text() if file.exists() else None
        folder = max(found, key=lambda f: (not f.suffix, f.name == remembered, f.stat().st_mtime))
        before: dict[str | None, Choice] = {folder.name: "reuse", "": "redo"}
        choice = self.choices.of(job.folder.parent.name) or before.get(remembered)
        origin = self._origins[folder]
        return EarlierOutput(folder, job, origin.changes(job.code), choice)

    def accept(self, earlier: EarlierOutput) -> None:
        """Remembers the user's choice, which holds until the code changes again."""
        job, is_reused = earlier.wanted, earlier.choice == "reuse"
        if is_reused and not earlier.is_finished and not has_checkpoint(job.scratch):
            shutil.copytree(earlier.folder, job.scratch, dirs_exist_ok=True)
            changes = few(earlier.changes, 3)
            warn_in(job.scratch, f"it went on from a checkpoint of other code ({changes}).")
        write_text(self._choice_file(job), earlier.folder.name if is_reused else "")

    def seconds(self, folders: Iterable[Path]) -> float:
        """The worker-seconds that they took, with all that was made from them."""
        return sum(map(seconds_spent, self._with_dependants(folders)))

    def _choice_file(self, job: Job) -> Path:
        return self.cache / METADATA_FOLDER / "choices" / job.folder.name

    def _alike(self, job: Job) -> list[Path]:
        if (kind := job.folder.parent) not in self._listed:
            self._listed[kind] = {}
            for folder in kind.glob("*-*"):
                self._listed[kind].setdefault(folder.name.partition("-")[0], []).append(folder)
        alike = self._listed[kind].get(job.folder.name.partition("-")[0], [])
        return [folder for folder in alike if folder.stem != job.folder.name]

    @cached_property
    def _origins(self) -> dict[Path, Origin]:
        """Those of all outputs and checkpoints. They are read only after a change of code."""
        origins = {}
        for folder in entries(self.cache):
            try:
                if not folder.suffix or (folder.suffix == ".work" and has_checkpoint(folder)):
                    origins[folder] = Origin.read(folder)
            except OSError, ValueError:
                continue  # It is damaged, or another command has just finished with it.
        return origins

    @cached_property
    def _dependants(self) -> dict[str, list[Path]]:
        dependants: dict[str, list[Path]] = {}
        for folder, origin in self._origins.items():
            for key in origin.inputs:
                dependants.setdefault(key, []).append(folder)
        return dependants

    def _with_dependants(self, folders: Iterable[Path]) -> set[Path]:
        found, waiting = set[Path](), list(folders)
        while waiting:
            if (folder := waiting.pop()) not in found:
                found.add(folder)
                waiting += self._dependants.get(folder.name, [])
        return found

    def _is_costly(self, folder: Path) -> bool:
        """To redo a cheap output is costly too if a costly one was made from it."""
        return any(
            self._origins[made].is_costly or seconds_spent(made) >= COSTLY_SECONDS
            for made in self._with_dependants([folder])
        )
