"""Lets an interrupted training continue."""

import os
import time
import zipfile
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor

CHECKPOINT_SECONDS = float(os.environ.get("SCA_BENCH_CHECKPOINT_SECONDS", 60))


class Stateful(Protocol):
    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any], /) -> None: ...


class Checkpoint:
    def __init__(self, path: Path | None, tensors: list[Tensor], others: list[Stateful]) -> None:
        self.path, self.tensors, self.others = path, tensors, others
        self.due = time.monotonic() + CHECKPOINT_SECONDS

    def is_due(self) -> bool:
        return time.monotonic() >= self.due

    def save(self, losses: list[float]) -> None:
        if self.path is None:
            return
        started = time.monotonic()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.path.with_suffix(".draft")
        others = [other.state_dict() for other in self.others]
        try:
            # Through a Python file, whose errors say that a disk is full. Torch's own do not.
            with draft.open("wb") as file:
                torch.save({"tensors": self.tensors, "others": others, "losses": losses}, file)
            draft.replace(self.path)
        finally:
            draft.unlink(missing_ok=True)
        # Large models save less often, so that saving stays under a twentieth of the time.
        now = time.monotonic()
        self.due = now + max(CHECKPOINT_SECONDS, 20 * (now - started))

    @torch.no_grad()
    def restore(self) -> list[float]:
        """The losses of the steps that are done."""
        if self.path is None or not _is_whole(self.path):
            return []
        saved = torch.load(self.path, map_location="cpu", weights_only=True)
        for tensor, value in zip(self.tensors, saved["tensors"], strict=True):
            tensor.copy_(value)
        for other, state in zip(self.others, saved["others"], strict=True):
            other.load_state_dict(state)
        return list(saved["losses"])


def _is_whole(path: Path) -> bool:
    """Torch writes checksums, and does not read them."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except FileNotFoundError, zipfile.BadZipFile:
        return False
