"""Text-to-image with an IP-Adapter, and image-to-image, on the stock pipelines."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import torch
from diffusers import (
    DPMSolverMultistepScheduler,
    StableDiffusionXLImg2ImgPipeline,
    StableDiffusionXLPipeline,
)
from diffusers.utils.logging import disable_progress_bar
from PIL import Image, ImageOps
from safetensors.torch import load_file

from benchmarks.cli.speed.stock.common import DEVICE, Warm


def load(model: str, precision: str, adapter: str | None = None, edits: bool = False) -> Any:
    disable_progress_bar()
    kind = StableDiffusionXLImg2ImgPipeline if edits else StableDiffusionXLPipeline
    pipeline = kind.from_pretrained(model, dtype=getattr(torch, precision), add_watermarker=False)
    pipeline.to(DEVICE).set_progress_bar_config(disable=True)
    if adapter:
        pipeline.load_ip_adapter(adapter, "", "ip_adapter.safetensors", image_encoder_folder=None)
        pipeline.load_lora_weights(adapter, weight_name="pytorch_lora_weights.safetensors")
    return pipeline


def square(file: str, size: int) -> Image.Image:
    with Image.open(file) as image:
        return ImageOps.fit(image.convert("RGB"), (size, size), Image.Resampling.BICUBIC)


def sample(
    *,
    model: str,
    precision: str,
    official: bool,
    batch: int,
    size: int,
    steps: int,
    guidance: float,
    requests: Sequence[dict[str, Any]],
    adapter: str | None = None,
    words: str | None = None,
    warm: Warm | None = None,
) -> None:
    """A request has `prompt`, `seed`, `file`, and either `concept`, or `source` and `strength`."""
    pipeline = load(model, precision, adapter, edits=not adapter)
    pipeline.scheduler = DPMSolverMultistepScheduler.from_config(pipeline.scheduler.config)
    for suffix in ("", "_2") if words else ():
        learnt = load_file(Path(str(words), f"words{suffix}.safetensors"))
        parts = {name: getattr(pipeline, name + suffix) for name in ("tokenizer", "text_encoder")}
        pipeline.load_textual_inversion([{word: row} for word, row in learnt.items()], **parts)
    if adapter:
        null = load_file(Path(adapter, "null_concept.safetensors"))["null_concept"]
        # It would give every prompt of a batch all of the batch's concepts.
        pipeline.prepare_ip_adapter_image_embeds = lambda image, embeds, *others: embeds
    if not official:
        if adapter:
            pipeline.fuse_lora(components=["unet"])
            pipeline.unet.unload_lora()
        for part in (pipeline.unet, pipeline.vae):
            part.to(memory_format=torch.channels_last)

    def draw(rows: Sequence[dict[str, Any]]) -> None:
        options: dict[str, Any] = {"height": size, "width": size}
        if adapter:
            concepts = torch.tensor([row["concept"] for row in rows])
            both = torch.cat([null.expand_as(concepts), concepts])[:, None, None]
            options["ip_adapter_image_embeds"] = [both.to(DEVICE, pipeline.dtype)]
        else:
            options = {"image": [square(row["source"], size) for row in rows]}
            options["strength"] = rows[0]["strength"]
        images = pipeline(
            [row["prompt"] for row in rows],
            generator=[torch.Generator().manual_seed(row["seed"]) for row in rows],
            num_inference_steps=steps,
            guidance_scale=guidance,
            **options,
        ).images
        for row, image in zip(rows, images, strict=True):
            image.save(row["file"], compress_level=6 if official else 1)

    def strength(row: dict[str, Any]) -> float:
        return float(row.get("strength", 1))

    size_of_batch = 1 if official else batch
    if warm:
        draw(requests[:size_of_batch])
        warm()
    for _, alike in groupby(sorted(requests, key=strength), strength):
        group = list(alike)
        for start in range(0, len(group), size_of_batch):
            draw(group[start : start + size_of_batch])
