"""Pre-trains the miniature SDXL's U-Net and text encoders, and saves the whole pipeline."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from diffusers import (
    AutoencoderKL,
    DPMSolverMultistepScheduler,
    StableDiffusionXLPipeline,
    UNet2DConditionModel,
)
from torch import Tensor, nn
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTextModelWithProjection, CLIPTokenizer

from benchmarks.miniature import corpus
from benchmarks.miniature.drawing import SIZE, Bird
from benchmarks.miniature.vocabulary import CONTEXT, build_tokenizer
from methods.data.encoding_cache import EncodingCache
from methods.data.pixels import to_pixels
from methods.diffusion.base import Condition, DiffusionBase, uncropped
from methods.diffusion.denoising import train_denoiser
from methods.muon import Muon
from methods.seeds import random_for
from methods.settings import Recipe

TEXT_WIDTH = 48
SIZE_WIDTH = 8
FLOCKS = 12_000


def _text_config(tokenizer: CLIPTokenizer, layers: int) -> CLIPTextConfig:
    return CLIPTextConfig(
        vocab_size=len(tokenizer),
        hidden_size=TEXT_WIDTH,
        intermediate_size=3 * TEXT_WIDTH,
        projection_dim=TEXT_WIDTH,
        num_hidden_layers=layers,
        num_attention_heads=3,
        max_position_embeddings=CONTEXT,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )


def _untrained(vae: AutoencoderKL) -> StableDiffusionXLPipeline:
    torch.manual_seed(0)
    tokenizer = build_tokenizer()
    unet = UNet2DConditionModel(
        sample_size=SIZE // 2 ** (len(vae.config.block_out_channels) - 1),
        in_channels=vae.config.latent_channels,
        out_channels=vae.config.latent_channels,
        block_out_channels=(64, 96),
        layers_per_block=1,
        down_block_types=("CrossAttnDownBlock2D",) * 2,
        up_block_types=("CrossAttnUpBlock2D",) * 2,
        attention_head_dim=(2, 3),  # This is the number of heads, despite the name.
        cross_attention_dim=2 * TEXT_WIDTH,
        use_linear_projection=True,
        norm_num_groups=8,
        time_embedding_dim=128,
        addition_embed_type="text_time",
        addition_time_embed_dim=SIZE_WIDTH,
        projection_class_embeddings_input_dim=TEXT_WIDTH + 6 * SIZE_WIDTH,
    )
    scheduler = DPMSolverMultistepScheduler(
        beta_schedule="squaredcos_cap_v2", prediction_type="v_prediction"
    )
    encoders = (
        CLIPTextModel(_text_config(tokenizer, layers=2)),
        CLIPTextModelWithProjection(_text_config(tokenizer, layers=3)),
    )
    # CLIP's initial embeddings are tiny, and SDXL reads them before any final norm.
    for encoder in encoders:
        nn.init.normal_(encoder.get_input_embeddings().weight, std=0.3)
    return StableDiffusionXLPipeline(
        vae, *encoders, tokenizer, tokenizer, unet, scheduler, add_watermarker=False
    )


def train_sdxl(out: Path, *, recipe: Recipe, vae: Path) -> None:
    base = DiffusionBase(_untrained(AutoencoderKL.from_pretrained(vae, dtype=torch.float32)), SIZE)
    trained = nn.ModuleList([base.unet, *base.text_encoders]).requires_grad_(True)

    def encode(birds: Sequence[Bird]) -> tuple[Tensor]:
        return (base.encode_pixels(to_pixels([bird.open() for bird in birds])),)

    moments = EncodingCache(encode)
    birds = corpus.birds(0, FLOCKS * corpus.FLOCK)

    def batch_at(step: int, _: slice) -> tuple[Tensor, Condition]:
        rng = random_for("SDXL batch", step)
        batch = [birds[i] for i in rng.integers(len(birds), size=recipe.batch_size)]
        text, pooled = base.encode_text([corpus.caption(bird, rng) for bird in batch])
        sizes = uncropped(len(batch), SIZE)
        # Drawings have no original size: half get a random one, so that photos' sizes do no harm.
        sizes[::2] = torch.randint_like(sizes[::2], 512)
        condition = base.without_text(Condition(text, pooled, sizes), torch.rand(len(batch)) < 0.1)
        # As in SDXL, content must travel through cross-attention and not the pooled shortcut.
        pooled = condition.pooled * (torch.rand_like(pooled[:, :1]) < 0.5)
        return moments(batch)[0], replace(condition, pooled=pooled)

    steps, optimiser = recipe.min_steps, Muon(trained, recipe, trained.parameters())
    train_denoiser(
        "U-Net", base, trained, batch_at, recipe, steps=steps, seed=0, optimiser=optimiser
    )
    base.save(out, torch.float16)
