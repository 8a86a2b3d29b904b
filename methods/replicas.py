"""Data-parallel training: one function in several processes, which add up their gradients."""

import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from datetime import timedelta
from pathlib import Path

import torch

# This module keeps the process group that exists when it is first imported. Imported later, by
# diffusers, it would keep the group's threads running, and they can abort a process as it exits.
import torch.distributed.nn
from torch import Tensor, distributed

PATIENCE = timedelta(hours=12)
"""How long a replica waits for the others. NCCL's ten minutes are less than a pass over a large
dataset may differ between them. One that dies stops the rest at once in any case."""
NONE, DENSE, SPARSE = range(3)


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def run_replicas(function: Callable[[int], None], replicas: int) -> None:
    """Call `function(rank)` in a process on each GPU. If one fails, the others are stopped."""
    with tempfile.TemporaryDirectory(prefix="sca-bench-") as folder:
        torch.multiprocessing.spawn(_join, (function, replicas, Path(folder, "group")), replicas)


def _join(index: int, function: Callable[[int], None], replicas: int, meeting: Path) -> None:
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    os.environ.update(GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback)
    backend = "gloo"
    if torch.cuda.is_available():
        backend = "nccl"
        torch.cuda.set_device(index)
    store = distributed.FileStore(str(meeting), replicas)
    distributed.init_process_group(
        backend, store=store, rank=index, world_size=replicas, timeout=PATIENCE
    )
    function(index)
    distributed.destroy_process_group()


def add_up(loss: Tensor, parameters: Sequence[Tensor]) -> None:
    """Sum the loss and the gradients over the replicas, in place."""
    if count() == 1:
        return
    # A weight may have a gradient on only some replicas, and all must send the same tensors.
    kinds = torch.tensor([_kind_of(weight.grad) for weight in parameters], device=loss.device)
    distributed.all_reduce(kinds, distributed.ReduceOp.MAX)
    used = [(w, kind) for w, kind in zip(parameters, kinds.tolist(), strict=True) if kind != NONE]
    dense = [torch.zeros_like(w) if w.grad is None else w.grad.to_dense() for w, _ in used]
    for transfer in [distributed.all_reduce(t, async_op=True) for t in (loss, *dense)]:
        transfer.wait()
    for (weight, kind), gradient in zip(used, dense, strict=True):
        weight.grad = gradient.to_sparse(1) if kind == SPARSE else gradient


def _kind_of(gradient: Tensor | None) -> int:
    if gradient is None:
        return NONE
    return SPARSE if gradient.is_sparse else DENSE


def total(part: Tensor) -> Tensor:
    """The sum of every replica's `part`."""
    if count() > 1:
        distributed.all_reduce(part)
    return part


def copy_from_first(tensors: Sequence[Tensor]) -> None:
    if count() > 1:
        for tensor in tensors:
            distributed.broadcast(tensor, 0)
