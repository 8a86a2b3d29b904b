"""Where and in what precision models run."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from methods.workspace import Format, current


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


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
    return full_precision() if dtype() == torch.float32 else torch.autocast(device().type, dtype())


def full_precision() -> AbstractContextManager[object]:
    return torch.autocast(device().type, enabled=False)


@contextmanager
def attention_for_training() -> Iterator[None]:
    """On a CPU, the fused kernel's backward pass is ten times slower than its forward in bf16."""
    if device().type != "cpu":
        yield
        return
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
