"""Stage 2's trained parts: the projector, image keys and values, and LoRA (Section 3.2)."""

import torch
from diffusers import UNet2DConditionModel
from diffusers.models.embeddings import IPAdapterFaceIDImageProjection, IPAdapterPlusImageProjection
from torch import Tensor, nn

from methods.diffusion.attention import Attend, attentions
from methods.diffusion.base import add_lora
from sca.settings import AdapterSettings

# What diffusers' `load_ip_adapter` expects of a resampler.
BLOCKS = 4
HEAD_WIDTH = 64


class Adapter(nn.Module):
    """Fits a frozen U-Net with the new parts, which are then its only trainable ones."""

    null_concept: Tensor
    """Stands for "no image" in dropout and in guidance."""

    def __init__(
        self, unet: UNet2DConditionModel, concept_width: int, settings: AdapterSettings
    ) -> None:
        super().__init__()
        self.unet = unet
        if settings.lora_rank:
            add_lora(unet, settings.lora_rank)
        _decouple_cross_attention(unet)
        self.projector = _projector(concept_width, unet.config.cross_attention_dim, settings)
        self.register_buffer("null_concept", torch.zeros(concept_width))
        self.to(unet.device)

    @property
    def first_layer(self) -> nn.Linear:
        """The one that the concepts enter."""
        layers = (layer for layer in self.projector.modules() if isinstance(layer, nn.Linear))
        return next(layers)

    def tokens(self, concepts: Tensor) -> Tensor:
        """From [batch, concept width] to [batch, tokens, the U-Net's context width]."""
        return self.projector(concepts[:, None])


def _projector(concept_width: int, context_width: int, settings: AdapterSettings) -> nn.Module:
    if settings.projector == "mlp":
        # Two layers, giving as many tokens as the resampler does.
        return IPAdapterFaceIDImageProjection(concept_width, context_width, 2, settings.tokens)
    return IPAdapterPlusImageProjection(
        embed_dims=concept_width,
        output_dims=context_width,
        hidden_dims=settings.width,
        depth=BLOCKS,
        dim_head=HEAD_WIDTH,
        heads=settings.heads,
        num_queries=settings.tokens,
    )


def _decouple_cross_attention(unet: UNet2DConditionModel) -> None:
    """Give each cross-attention a second softmax over image tokens, starting as the text's."""
    for attention in attentions(unet, "attn2"):
        attention.set_processor(processor := Attend())
        processor.to_k_ip.append(_trainable_copy(attention.to_k))
        processor.to_v_ip.append(_trainable_copy(attention.to_v))
    # The U-Net is handed finished tokens, so that the projector runs once and not at every step.
    unet.encoder_hid_proj = nn.Identity()
    unet.register_to_config(encoder_hid_dim_type="ip_image_proj")


def _trainable_copy(layer: nn.Linear) -> nn.Linear:
    copy = nn.Linear(layer.in_features, layer.out_features, bias=False, device="meta")
    copy.weight = nn.Parameter(layer.weight.detach().clone())
    return copy
