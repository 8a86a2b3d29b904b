"""Keeps damaged outputs, and outputs that no longer belong together, out of a run."""

import os
from collections.abc import Callable, Iterator, Sequence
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


def rounds(
    lineage: Sequence["Stage"],
    missing: Callable[[], Sequence["Stage"]],
    check: Callable[[], object],
) -> Iterator[list["Stage"]]:
    """Until nothing is `missing`: the repairs that the next round is limited to, if there are any.

    A repair is a missing stage that finished ones were made from. A `check` follows it: if it
    comes out differently, a new classifier must not meet the old one's features.
    """
    while stages := missing():
        under = {up for stage in lineage if stage.job.is_done for up in stage.inputs}
        yield (repairs := [stage for stage in stages if stage in under])
        if repairs:
            check()
