"""A forward and backward pass as one CUDA graph.

SDXL's pass is tens of thousands of small kernels, and Python launches them slower than they run.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

WARM_UPS = 2


class CudaGraphed:
    """Stands for `loss(*inputs)`, which must draw no random numbers and change no state."""

    def __init__(self, loss: Callable[..., Tensor], weights: Sequence[Tensor]) -> None:
        self.loss, self.weights = loss, weights
        self.form: object = None
        self.graph: Any = None
        self.result: Any = None

    def __call__(self, *inputs: Tensor) -> Tensor:
        form = [(t.shape, t.dtype, t.requires_grad) for t in inputs]
        if form != self.form:
            self._record(inputs)
            self.form = form
        return _Replay.apply(self, *inputs, *self.weights)

    def _record(self, inputs: Sequence[Tensor]) -> None:
        self.form = self.graph = self.result = None  # This frees the last recording.
        self.inputs = [t.detach().clone().requires_grad_(t.requires_grad) for t in inputs]
        self.wanted = [t for t in (*self.inputs, *self.weights) if t.requires_grad]
        (aside := torch.cuda.Stream()).wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(aside):
            for _ in range(WARM_UPS):
                self._compute()
        torch.cuda.current_stream().wait_stream(aside)
        # Only this thread is recorded: others may be busy with NCCL.
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), capture_error_mode="thread_local"):
            self.result = self._compute()
        self.graph = graph

    def _compute(self) -> tuple[Tensor, list[Tensor]]:
        loss = self.loss(*self.inputs)
        with torch.autocast("cuda", enabled=False):
            return loss.detach(), list(
                torch.autograd.grad(loss, self.wanted, materialize_grads=True)
            )


class _Replay(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, recording: Any, *tensors: Tensor) -> Tensor:
        for place, given in zip(recording.inputs, tensors, strict=False):
            place.copy_(given)
        recording.graph.replay()
        loss, context.gradients = recording.result
        return loss.clone()

    @staticmethod
    def backward(context: Any, factor: Tensor) -> tuple[Tensor | None, ...]:
        # New tensors, since a weight may keep its gradient, and the next replay overwrites these.
        scaled = iter(torch._foreach_mul(context.gradients, factor))
        return tuple(next(scaled) if needed else None for needed in context.needs_input_grad)
