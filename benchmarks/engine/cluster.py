"""An existing Ray cluster: what it offers, and whether a plan can run on it."""

import logging
import os
import socket
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks.engine.code import Code, code_of, library_versions
from benchmarks.engine.failures import Failure
from benchmarks.engine.graph import Stage
from benchmarks.engine.local_ray import QUIET, starting_ray
from benchmarks.engine.machine import Machine, Resources, abilities
from benchmarks.engine.source import is_plug_in
from methods.data.images import ImageFile, ImageSet
from methods.errors import InputError, few
from methods.workspace import Format, Precision

CONNECT_SECONDS, ANSWER_SECONDS = 5, 180
CPU_THREADS = 4
"""The most that a stage gets on nodes without GPUs, beyond which small models gain little."""


def connect(address: str) -> None:
    """Joins the cluster for the rest of this process, which must be on one of its nodes."""
    os.environ.update(QUIET)
    import ray

    if ray.is_initialized():
        return
    try:
        if address != "auto":  # Ray would try a dead address for minutes
            host, _, port = address.rpartition(":")
            if "/" in host or not port.isdecimal():
                raise ValueError("write HOST:PORT or auto")
            socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
        with starting_ray():
            ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL)
    except Exception as error:  # Ray's errors have no common base
        cause = Failure.of(f"{error}".strip().splitlines()[0]).cause.rstrip(".")
        raise InputError(
            f"Cannot join the Ray cluster at {address} ({cause}). Run this on one of its nodes, "
            "with the address that `ray start --head` printed."
        ) from error


def node_resources() -> dict[str, Resources]:
    """What each node that can run stages has, by its id."""
    import ray

    have = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
    sizes = {
        node: Resources(*(int(offered.get(name, 0)) for name in ("CPU", "GPU", "memory")))
        for node, offered in have.items()
    }
    return {node: size for node, size in sizes.items() if size.cpus}


def cluster_machine(
    address: str,
    cache: Path,
    precision: Precision,
    slots: int | None,
    replicas: int,
    threads: int | None,
) -> Machine:
    """If any node has GPUs, models run only on such nodes, so that all results are alike."""
    connect(address)
    if not (nodes := node_resources()):
        raise InputError(f"The cluster at {address} has no node with a CPU to offer. Start one.")
    with tempfile.NamedTemporaryFile(dir=cache, prefix=".visible-") as mark:
        _refuse(_on_every_node(cache_problems, Path(mark.name)))
    _refuse(_on_every_node(library_problems, library_versions()))
    on_gpus = any(size.gpus for size in nodes.values())
    nodes = {node: size for node, size in nodes.items() if size.gpus or not on_gpus}
    if precision == "auto":
        found = _on_every_node(fastest_format)
        formats = {found[node] for node in nodes}
        precision = formats.pop() if len(formats) == 1 else "float16" if on_gpus else "float32"
    threads = threads or min(
        max(1, n.cpus // n.gpus) if on_gpus else min(CPU_THREADS, max(1, n.cpus // 4))
        for n in nodes.values()
    )
    each = [max(1, min(n.cpus // threads, n.gpus or n.cpus)) for n in nodes.values()]
    slots = slots or sum(each)
    device, replicas = "cuda" if on_gpus else "cpu", min(replicas, slots, max(each))
    return Machine(device, precision, slots, threads, replicas, cluster=address)


def refuse_oversized(stages: Sequence[Stage]) -> None:
    sizes = set(node_resources().values())
    for stage in stages:
        if not any(stage.job.needs.fit_in(size) for size in sizes):
            raise InputError(
                f"{stage.label} needs {stage.job.needs} on one node, and the cluster's nodes "
                f"have {'; '.join(map(str, sorted(sizes)))}. Add a larger node, or lower the "
                "setting threads, replicas or memory_gb."
            )


def refuse_unseen(stages: Sequence[Stage], variables: Sequence[str]) -> None:
    """Every node must have the models, the photos, our code and these environment variables."""
    jobs = [stage.job for stage in stages]
    paths = {folder for job in jobs for folder in job.models.values()}
    arguments = [value for job in jobs for value in vars(job.spec).values()]
    paths |= {value for value in arguments if isinstance(value, Path)}  # Such as DreamSim's folder.
    sets = (value for value in arguments if isinstance(value, ImageSet))
    paths |= {p.path for images in sets for p in images.pictures[:1] if isinstance(p, ImageFile)}
    # A stage's targets go together, since its function decides which of a method's code counts.
    ours = {tuple(name for name in job.code.targets if not is_plug_in(name)) for job in jobs}
    code = [code_of(*targets) for targets in sorted(ours)]
    _refuse(_on_every_node(plan_problems, sorted(paths), code, variables))


def _on_every_node[T](check: Callable[..., T], *arguments: Any) -> dict[str, T]:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    # With no resources, so that a busy cluster answers too.
    task = ray.remote(num_cpus=0, max_calls=1)(check)
    places = {node: NodeAffinitySchedulingStrategy(node, soft=False) for node in node_resources()}
    calls = {n: task.options(scheduling_strategy=places[n]).remote(*arguments) for n in places}
    try:
        return dict(zip(calls, ray.get(list(calls.values()), timeout=ANSWER_SECONDS), strict=True))
    except ray.exceptions.RayError as error:
        raise InputError(
            f"A node of the cluster cannot run this package ({Failure.of(str(error)).cause}). "
            "Install the same release on every node."
        ) from error


def _refuse(problems: dict[str, list[str]]) -> None:
    import ray

    names = {node["NodeID"]: node["NodeManagerHostname"] for node in ray.nodes()}
    lines = [
        f"{few(names[node] for node in problems if problem in problems[node])}: {problem}"
        for problem in dict.fromkeys(problem for found in problems.values() for problem in found)
    ]
    if lines:
        raise InputError("\n  ".join(["These nodes cannot take part.", *lines]))


def cache_problems(mark: Path) -> list[str]:
    """The driver has just made `mark`, so a node's local folder of that name does not pass."""
    if mark.exists() and os.access(mark.parent, os.W_OK):
        return []
    return [f"it cannot see or write to the cache {mark.parent}. Give --cache a shared folder."]


def library_problems(versions: Mapping[str, str]) -> list[str]:
    return [
        f"it has {name} {found}, and the driver has {versions[name]}. Install the same."
        for name, found in library_versions().items()
        if found != versions[name]
    ]


def fastest_format() -> Format:
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "":  # Ray hides GPUs from a task that takes none
        del os.environ["CUDA_VISIBLE_DEVICES"]
    return abilities()[1]


def plan_problems(
    paths: Sequence[Path], code: Sequence[Code], variables: Sequence[str]
) -> list[str]:
    problems = [
        f"it cannot see {path}. Keep the data, HF_HOME and quality.dreamsim on a shared disk."
        for path in paths
        if not path.exists()
    ]
    if any(code_of(*planned.targets) != planned for planned in code):
        problems.append("its copy of this package differs from the driver's. Install the same.")
    unset = (name for name in variables if not os.environ.get(name))
    return [*problems, *(f"it lacks {name}. Set it before `ray start`." for name in unset)]
