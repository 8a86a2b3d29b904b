"""Costly outputs that other code made of the same inputs. The user reuses them or has them redone.

An output's folder is named `INPUTS-CODE`, so such outputs differ only after the hyphen.
"""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from benchmarks.files import write_text
from benchmarks.graph.choices import Choice, Choices
from benchmarks.graph.job import Job, has_checkpoint, seconds_spent, warn_in
from benchmarks.graph.origin import Origin
from benchmarks.graph.store import BOOKS, entries
from methods.errors import few

COSTLY_SECONDS = 300
"""An output of any kind is costly if it took a worker this long."""


@dataclass(frozen=True)
class Earlier:
    """An output, or a checkpoint, that differs from a planned one only in its code."""

    folder: Path
    wanted: Job = field(repr=False)
    """The job that would make it with the present code."""
    release: str
    changes: Sequence[str]
    choice: Choice | None
    """None until the user has chosen."""

    @property
    def is_finished(self) -> bool:
        return not self.folder.suffix

    @property
    def stands_in(self) -> bool:
        """Also while the user has yet to choose, so that the plan finds all there is to ask."""
        return self.is_finished and self.choice != "redo"


class EarlierOutputs:
    def __init__(self, cache: Path, choices: Choices) -> None:
        self.cache, self.choices = cache, choices
        self._listed: dict[Path, dict[str, list[Path]]] = {}

    def find(self, job: Job) -> Earlier | None:
        """None if the job is done, or if to run it loses nothing costly."""
        if job.is_done:
            return None
        found = [own for own in self._alike(job) if own in self._origins and self._is_costly(own)]
        if not found:
            return None
        memo = self._memo(job)
        remembered = memo.read_text() if memo.exists() else None
        folder = max(found, key=lambda f: (not f.suffix, f.name == remembered, f.stat().st_mtime))
        before: dict[str | None, Choice] = {folder.name: "reuse", "": "redo"}
        choice = self.choices.of(job.folder.parent.name) or before.get(remembered)
        origin = self._origins[folder]
        return Earlier(folder, job, origin.release, origin.changes(job.code), choice)

    def accept(self, earlier: Earlier) -> None:
        """Remembers the user's choice, which holds until the code changes again."""
        job, is_reused = earlier.wanted, earlier.choice == "reuse"
        if is_reused and not earlier.is_finished and not has_checkpoint(job.scratch):
            shutil.copytree(earlier.folder, job.scratch, dirs_exist_ok=True)
            changes = few(earlier.changes, 3)
            warn_in(job.scratch, f"it went on from a checkpoint of other code ({changes}).")
        write_text(self._memo(job), earlier.folder.name if is_reused else "")

    def seconds(self, folders: Iterable[Path]) -> float:
        """What they took a worker, with all that was made from them."""
        return sum(map(seconds_spent, self._with_dependants(folders)))

    def _memo(self, job: Job) -> Path:
        return self.cache / BOOKS / "choices" / job.folder.name

    def _alike(self, job: Job) -> list[Path]:
        if (kind := job.folder.parent) not in self._listed:
            self._listed[kind] = {}
            for folder in kind.glob("*-*"):
                self._listed[kind].setdefault(folder.name.partition("-")[0], []).append(folder)
        alike = self._listed[kind].get(job.folder.name.partition("-")[0], [])
        return [folder for folder in alike if folder.stem != job.folder.name]

    @cached_property
    def _origins(self) -> dict[Path, Origin]:
        """Of every output and checkpoint. Only a change of code makes a command read these."""
        origins = {}
        for folder in entries(self.cache):
            try:
                if not folder.suffix or (folder.suffix == ".work" and has_checkpoint(folder)):
                    origins[folder] = Origin.read(folder)
            except (OSError, ValueError):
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
            self._origins[own].is_costly or seconds_spent(own) >= COSTLY_SECONDS
            for own in self._with_dependants([folder])
        )
