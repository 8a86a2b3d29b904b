"""The U-Net's attention, with the work that diffusers and peft would repeat taken out."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, scaled_dot_product_attention

FEW_KEYS = 128
Context = Tensor | tuple[Tensor, list[Tensor]]
"""The text's tokens and, for a U-Net with decoupled attention, the image's."""


class Attend(nn.Module):
    """A diffusers attention processor. The image's layers have the names of IP-Adapter's."""

    def __init__(self) -> None:
        super().__init__()
        self.to_k_ip, self.to_v_ip = nn.ModuleList(), nn.ModuleList()
        self.fused: Tensor | None = None
        """Self-attention's three weights as one, for sampling."""
        self.primed: list[tuple[Tensor, Tensor]] | None = None
        """Cross-attention's keys and values, while a batch is sampled."""

    def __call__(
        self,
        layers: Any,
        states: Tensor,
        encoder_hidden_states: Context | None = None,
        attention_mask: None = None,
    ) -> Tensor:
        if self.fused is not None:
            query, key, value = linear(states, self.fused).chunk(3, -1)
            sources = [(_split(key, layers), _split(value, layers))]
        else:
            query = _project(layers.to_q, states)
            context = states if encoder_hidden_states is None else encoder_hidden_states
            sources = self.primed or self.keys_and_values(layers, context)
        query = _split(query, layers)
        first, *others = (_attend(query, key, value) for key, value in sources)
        return _project(layers.to_out[0], sum(others, first).transpose(1, 2).flatten(2))

    def keys_and_values(self, layers: Any, context: Context) -> list[tuple[Tensor, Tensor]]:
        text, images = context if isinstance(context, tuple) else (context, [])
        sources = [
            (layers.to_k, layers.to_v, text),
            *zip(self.to_k_ip, self.to_v_ip, images, strict=False),
        ]
        return [
            (_split(_project(to_k, tokens), layers), _split(_project(to_v, tokens), layers))
            for to_k, to_v, tokens in sources
        ]


def attentions(unet: nn.Module, *kinds: str) -> list[Any]:
    """`attn1` is self-attention, and `attn2` cross-attention."""
    return [m for name, m in unet.named_modules() if name.endswith(kinds)]


def fuse_projections(unet: nn.Module) -> None:
    """The three layers become views of one weight, so it takes no more memory."""
    for attention in attentions(unet, "attn1"):
        layers = (attention.to_q, attention.to_k, attention.to_v)
        attention.processor.fused = fused = torch.cat([layer.weight.detach() for layer in layers])
        for layer, part in zip(layers, fused.chunk(3), strict=True):
            layer.weight.data = part


def prime(unet: nn.Module, context: Context | None) -> None:
    """Until it is primed with None, the U-Net attends to this context whatever it is given."""
    for attention in attentions(unet, "attn2"):
        attend = attention.processor
        attend.primed = None if context is None else attend.keys_and_values(attention, context)


def _project(layer: Any, inputs: Tensor) -> Tensor:
    """Applies the layer and any LoRA, at a scale of 1, in one step where peft takes four."""
    if not hasattr(layer, "lora_A"):
        return layer(inputs)
    rows = inputs.flatten(0, -2)
    low, up = layer.lora_A["default"](rows), layer.lora_B["default"].weight
    return torch.addmm(layer.base_layer(rows), low, up.T).unflatten(0, inputs.shape[:-1])


def _split(states: Tensor, layers: Any) -> Tensor:
    """From [batch, tokens, width] to [batch, heads, tokens, head width]."""
    return states.unflatten(-1, (layers.heads, -1)).transpose(1, 2)


def _attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    # On a CPU the fused kernel pays only for many keys, and its backward pass never does.
    if query.is_cpu and (key.shape[2] <= FEW_KEYS or torch.is_grad_enabled()):
        return ((key * query.shape[-1] ** -0.5) @ query.mT).softmax(-2).mT @ value
    return scaled_dot_product_attention(query, key, value)
