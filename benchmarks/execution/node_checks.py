"""What the driver asks of each node of a cluster, before any work."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.graph.code import Code, code_of, library_versions
from benchmarks.graph.machine import abilities
from methods.workspace import Format


def cache_problems(mark: Path) -> list[str]:
    """The driver has just made `mark`, so a node's own folder of that name does not pass."""
    if mark.exists() and os.access(mark.parent, os.W_OK):
        return []
    return [f"it cannot see or write to the cache {mark.parent}. Give --cache a shared folder."]


def library_problems(versions: Mapping[str, str]) -> list[str]:
    return [
        f"it has {name} {own}, and the driver has {versions[name]}. Install the same."
        for name, own in library_versions().items()
        if own != versions[name]
    ]


def fastest_format() -> Format:
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "":  # Ray hides GPUs from a task that takes none
        del os.environ["CUDA_VISIBLE_DEVICES"]
    return abilities()[1]


def plan_problems(
    paths: Sequence[Path], code: Sequence[Code], variables: Sequence[str]
) -> list[str]:
    problems = [
        f"it cannot see {path}. Keep the data and HF_HOME on a shared disk."
        for path in paths
        if not path.exists()
    ]
    if any(code_of(*planned.targets) != planned for planned in code):
        problems.append("its copy of this package differs from the driver's. Install the same.")
    unset = (name for name in variables if not os.environ.get(name))
    return [*problems, *(f"it lacks {name}. Set it before `ray start`." for name in unset)]
