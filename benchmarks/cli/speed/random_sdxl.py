"""SDXL's architecture at its true size, with random weights."""

from diffusers import (
    AutoencoderKL,
    EulerDiscreteScheduler,
    StableDiffusionXLPipeline,
    UNet2DConditionModel,
)
from torch import nn
from transformers import CLIPTextModel, CLIPTextModelWithProjection, CLIPTokenizer

from benchmarks.engine.models import SHIPPED
from methods import hardware

UNET = {
    "block_out_channels": (320, 640, 1280),
    "down_block_types": ("DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"),
    "up_block_types": ("CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"),
    "transformer_layers_per_block": (1, 2, 10),
    "attention_head_dim": (5, 10, 20),
    "cross_attention_dim": 2048,
    "use_linear_projection": True,
    "addition_embed_type": "text_time",
    "addition_time_embed_dim": 256,
    "projection_class_embeddings_input_dim": 2816,
}
VAE = {
    "block_out_channels": (128, 256, 512, 512),
    "down_block_types": ("DownEncoderBlock2D",) * 4,
    "up_block_types": ("UpDecoderBlock2D",) * 4,
    "layers_per_block": 2,
    "scaling_factor": 0.13025,
}
TOWERS = ((CLIPTextModel, 768, 12), (CLIPTextModelWithProjection, 1280, 32))
BETAS = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear"}


def random_sdxl() -> StableDiffusionXLPipeline:
    """Each part is shrunk as it is built, so that the whole fits in 24 GB of main memory."""

    def shrunk(part: nn.Module) -> nn.Module:
        hardware.shrink_frozen(part.requires_grad_(False))
        return part

    with hardware.device():
        unet, vae, towers = shrunk(UNet2DConditionModel(**UNET)), AutoencoderKL(**VAE), []
        for kind, width, layers in TOWERS:
            sizes = {"hidden_size": width, "projection_dim": width, "intermediate_size": 4 * width}
            shape = {"num_hidden_layers": layers, "num_attention_heads": width // 64}
            towers.append(shrunk(kind(kind.config_class(**sizes, **shape))))
    words = SHIPPED / "miniature-sdxl" / "tokenizer"
    tokenizers = (CLIPTokenizer.from_pretrained(words, model_max_length=77) for _ in towers)
    scheduler = EulerDiscreteScheduler(**BETAS, steps_offset=1, timestep_spacing="leading")
    return StableDiffusionXLPipeline(vae, *towers, *tokenizers, unet, scheduler)
