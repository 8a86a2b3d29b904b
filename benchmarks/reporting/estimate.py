"""What a plan will cost, from its models' configurations alone: no weights are read."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from rich.filesize import decimal
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.engine.graph import Stage
from benchmarks.engine.machine import Machine
from benchmarks.reporting.rates import Rates, image_bytes, work_of
from benchmarks.reporting.verdict import duration
from benchmarks.stages import specs
from methods import hardware
from methods.data.images import load
from methods.encoders import load_encoder
from methods.model_files import NO_CODE
from methods.settings import EncoderSettings, GeneratorSettings, ModelSettings
from methods.text.settings import Endpoint
from methods.workspace import Workspace, locate, working_in

UTILISATION = (0.5, 0.08)
"""The share of its peak that a device keeps up: with large models, and with small ones."""
TRAINED_BYTES = 16
"""For each trained weight: itself in float32, its gradient, and AdamW's two averages."""


@dataclass(frozen=True)
class Size:
    flop: float
    """The operations of one forward pass. For a language model, those of one token."""
    parameters: int
    decoding: float = 0.0
    """The FLOP of a generator's VAE."""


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


def estimate(
    stages: Sequence[Stage], machine: Machine, to_download: int, rates: Rates | None = None
) -> list[str]:
    sizes: dict[str, Size] = {}
    flop = stored = images = memory = 0.0
    weight_bytes = getattr(torch, machine.precision).itemsize
    for stage in stages:
        spec, held, decoded = stage.spec, 0.0, 0
        if isinstance(spec, specs.Render):
            sides = [spec.stored_size, spec.generator.size if spec.generator else None]
            side = min([*filter(None, sides)] or load(spec.train.pictures[0], 256).size)
            images += spec.image_count * image_bytes(side)
            # A tiny decoder's arithmetic is too little to count.
            decoded = 0 if spec.sampling and spec.sampling.decoder else spec.image_count
        for cost in spec.compute_costs():
            if (key := cost.model.model_dump_json()) not in sizes:
                with working_in(Workspace(precision="float32", models=stage.job.models)):
                    sizes[key] = measure(cost.model)
            flop += cost.passes * sizes[key].flop + decoded * sizes[key].decoding
            stored += 4 * cost.stored * sizes[key].parameters
            held += (weight_bytes + TRAINED_BYTES * cost.stored) * sizes[key].parameters
        memory = max(memory, held)
    measured = rates and rates.total(item for stage in stages for item in work_of(stage.spec))
    lines = [f"Compute: about {flop / 1e12:,.0f} TFLOP, which is "]
    if rates and measured and measured.seconds and not measured.unmeasured:
        lines[0] += (
            f"{duration(measured.seconds)} of one worker, at the rates that `doctor` measured on "
            f"{rates.machine}."
        )
        lines.append(f"Memory: {decimal(measured.peak_bytes)} for a worker, as `doctor` measured.")
    else:
        flops = peak_flops(machine) * machine.slots
        fastest, slowest = (duration(flop / (flops * share)) for share in UTILISATION)
        lines[0] += f"{fastest} to {slowest} here. `doctor` measures these models' rates."
        lines.append(
            f"Memory: at least {decimal(int(memory))} for a worker's main weights and optimiser "
            "state, by arithmetic. Activations come on top."
        )
    lines.append(
        f"Disk: about {decimal(int(images))} of images and {decimal(int(stored))} of weights, "
        f"and {decimal(to_download)} to download."
    )
    writing = (stage.spec for stage in stages if isinstance(stage.spec, specs.WritePrompts))
    if requests := sum(spec.replies for spec in writing if isinstance(spec.writer, Endpoint)):
        lines.append(f"Endpoint: at least {requests:,} requests.")
    return [*lines, *dict.fromkeys(filter(None, (stage.spec.cost_caveat() for stage in stages)))]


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
