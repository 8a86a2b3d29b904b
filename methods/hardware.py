"""Where and in what precision models run."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from methods.workspace import Format, current


@cache
def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@cache
def fastest_format() -> Format:
    """bf16 only where it is native: emulated, it is slower than float32."""
    if torch.cuda.is_available():
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"
    native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return "bfloat16" if native else "float32"


def dtype() -> torch.dtype:
    precision = current().precision
    return getattr(torch, fastest_format() if precision == "auto" else precision)


def autocast() -> AbstractContextManager[object]:
    """Autocast without its cache of cast weights, which would go stale in a CUDA graph."""
    if dtype() == torch.float32:
        return full_precision()
    return torch.autocast(device().type, dtype(), cache_enabled=False)


def full_precision() -> AbstractContextManager[object]:
    return torch.autocast(device().type, enabled=False)


def kernels_for_training() -> AbstractContextManager[None]:
    return _plain_attention() if device().type == "cpu" else _repeatable()


@contextmanager
def _repeatable() -> Iterator[None]:
    """Without this, a GPU adds gradients in any order, and no training repeats exactly."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    before = torch.are_deterministic_algorithms_enabled()
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(before)


def repeatably[T](what: str, work: Callable[[], T]) -> T:
    """A few of torch's operations have no repeatable kernel. `work` must start afresh each time."""
    try:
        return work()
    except RuntimeError as error:
        if "use_deterministic_algorithms" not in str(error):
            raise
    torch.use_deterministic_algorithms(False)
    current().warn(f"{what} has an operation whose rounding varies from run to run on a GPU.")
    return work()


@contextmanager
def _plain_attention() -> Iterator[None]:
    """On a CPU, the fused kernel's backward pass is ten times slower than its forward in bf16."""
    # Despite its name, this switch is for every device. It spares a round trip through float32.
    before = torch.backends.cuda.fp16_bf16_reduction_math_sdp_allowed()
    torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(dtype() == torch.bfloat16)
    try:
        with sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(before)


def shrink_frozen(model: nn.Module) -> None:
    """Store frozen layers as autocast would cast them at each use: same results, half the size."""
    for layer in model.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d) and not layer.weight.requires_grad:
            layer.to(dtype())


def memory() -> int:
    """The bytes of the GPU that this process may use; 0 without one."""
    if device().type != "cuda":
        return 0
    return int(torch.cuda.mem_get_info()[1] * torch.cuda.get_per_process_memory_fraction())


@contextmanager
def leaving_no_trace() -> Iterator[None]:
    """The caller's random state and thread count are not ours to change."""
    threads = torch.get_num_threads()
    try:
        with torch.random.fork_rng(range(torch.cuda.device_count())):
            yield
    finally:
        torch.set_num_threads(threads)


def seed(number: int) -> None:
    """Seeds only the device in use. `torch.manual_seed` takes longer than a head's step."""
    torch.default_generator.manual_seed(number)
    if device().type == "cuda":
        torch.cuda.manual_seed(number)
