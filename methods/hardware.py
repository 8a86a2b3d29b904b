"""Where and in what precision models run."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from methods.workspace import current


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_bfloat16() -> bool:
    """Whether bf16 is native. Emulated, it is slower than float32."""
    if torch.cuda.is_available():
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


def dtype() -> torch.dtype:
    precision = current().precision
    reduced = has_bfloat16() if precision == "auto" else precision == "bfloat16"
    return torch.bfloat16 if reduced else torch.float32


def autocast() -> AbstractContextManager[object]:
    return torch.autocast(device().type, torch.bfloat16, enabled=dtype() == torch.bfloat16)


def full_precision() -> AbstractContextManager[object]:
    return torch.autocast(device().type, enabled=False)


def attention_for_training() -> AbstractContextManager[object]:
    """On a CPU, the fused kernel's backward pass is ten times slower than its forward in bf16."""
    return sdpa_kernel(SDPBackend.MATH) if device().type == "cpu" else nullcontext()
