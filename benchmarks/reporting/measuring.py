"""Counts a model's operations from its configuration alone, and times this machine's arithmetic."""

import logging
import time
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.engine.machine import Machine
from benchmarks.reporting.rates import Size
from methods import hardware
from methods.encoders import load_encoder
from methods.model_files import NO_CODE
from methods.settings import EncoderSettings, GeneratorSettings, ModelSettings
from methods.workspace import locate


def measure(model: ModelSettings) -> Size:
    if isinstance(model, GeneratorSettings):
        return _measure_generator(Path(locate(model.model)), model.size)
    if isinstance(model, EncoderSettings):
        logging.getLogger("open_clip").setLevel(logging.ERROR)  # It warns of random weights.
        encoder = load_encoder(model, weights=False)
        pixels = torch.zeros(1, 3, model.size, model.size, device=hardware.device())
        return Size(_flop(encoder, pixels), _parameters(encoder))
    from transformers import AutoConfig, AutoModel

    with torch.device("meta"):
        count = _parameters(
            AutoModel.from_config(AutoConfig.from_pretrained(locate(model.model), **NO_CODE))
        )
    return Size(2 * count, count)


def _measure_generator(folder: Path, size: int) -> Size:
    from diffusers import AutoencoderKL, UNet2DConditionModel

    with torch.device("meta"):
        unet = UNet2DConditionModel.from_config(UNet2DConditionModel.load_config(folder / "unet"))
        vae = AutoencoderKL.from_config(AutoencoderKL.load_config(folder / "vae"))
        config, side = unet.config, size // 2 ** (len(vae.config.block_out_channels) - 1)
        latents = torch.zeros(1, config.in_channels, side, side)
        text = torch.zeros(1, 77, config.cross_attention_dim)
        extra = None
        if config.addition_embed_type:
            pooled = (
                config.projection_class_embeddings_input_dim - 6 * config.addition_time_embed_dim
            )
            extra = {"text_embeds": torch.zeros(1, pooled), "time_ids": torch.zeros(1, 6)}
        flop = _flop(unet, latents, torch.zeros(1), text, added_cond_kwargs=extra)
        return Size(
            flop, _parameters(unet), _flop(vae.decoder, latents[:, : vae.config.latent_channels])
        )


def _flop(model: nn.Module, *inputs: Any, **options: Any) -> float:
    # The counter cannot see into fused attention on a CPU.
    with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH):
        model(*inputs, **options)
    return counter.get_total_flops()


def _parameters(model: nn.Module) -> int:
    return sum(weight.numel() for weight in model.parameters())


def peak_flops(machine: Machine) -> float:
    """FLOP a second of one slot, in large matrix products."""
    machine.limit_threads()
    side = 8192 if machine.device == "cuda" else 1024
    matrix = torch.randn(side, side, device=machine.device).to(getattr(torch, machine.precision))
    seconds = []
    for _ in range(4):
        started = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        seconds.append(time.perf_counter() - started)
    return 2 * side**3 / min(seconds)
