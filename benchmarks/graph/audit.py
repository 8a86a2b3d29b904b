"""Keeps damaged outputs, and outputs that no longer belong together, out of a run."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from benchmarks.graph.seal import Seal, intact
from benchmarks.graph.store import discard

if TYPE_CHECKING:
    from benchmarks.graph.stages import Stage

POINTING = {"select", "sample-pool"}
"""The stages whose output names their inputs' files, and is useless without them."""


def audit(lineage: Sequence["Stage"]) -> list[tuple["Stage", str]]:
    """Discards what cannot be trusted, and says why. `lineage` has inputs first."""
    versions: dict[str, str] = {}
    discarded = []
    for stage in lineage:
        if not stage.job.is_done:
            continue
        seal = intact(stage.job.folder)
        if reason := _fault(stage, seal, versions):
            discard(stage.job.folder)
            discarded.append((stage, reason))
        elif seal:
            versions[stage.key] = seal.version
            os.utime(stage.job.folder)  # its last use, for pruning
    return discarded


def _fault(stage: "Stage", seal: Seal | None, versions: dict[str, str]) -> str | None:
    if not seal:
        return "its files have changed"
    if stage.kind in POINTING and not all(up.job.is_done for up in stage.inputs):
        return "its images are gone"
    # Where an input is gone, those that were made from it must still agree with each other.
    if any(versions.setdefault(key, own) != own for key, own in seal.inputs.items()):
        return "what it was made from has been made anew"
    return None
