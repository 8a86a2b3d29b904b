"""Runs a stock diffusers pipeline, for methods that are another's pre-trained model."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from PIL import Image

from methods import hardware
from methods.data.pools import Request
from methods.diffusion.base import checked_images, load_pipeline
from methods.settings import GeneratorSettings, Sampling
from methods.workspace import in_batches


class StockPipeline:
    def __init__(self, generator: GeneratorSettings, sampling: Sampling) -> None:
        self.pipeline = load_pipeline(generator, hardware.dtype()).to(hardware.device())
        self.pipeline.set_progress_bar_config(disable=True)
        self.sampling = sampling

    def __call__(
        self, requests: Sequence[Request], options: Callable[[Sequence[Request]], dict[str, Any]]
    ) -> list[Image.Image]:
        """`options` gives the pipeline's other arguments for a batch."""
        images = []
        for rows in in_batches("rendering", len(requests), self.sampling.batch_size):
            batch = requests[rows.start : rows.stop]
            pixels = self.pipeline(
                [request.prompt for request in batch],
                generator=[torch.Generator().manual_seed(request.seed) for request in batch],
                num_inference_steps=self.sampling.steps,
                guidance_scale=self.sampling.guidance,
                output_type="pt",
                **options(batch),
            ).images
            images += checked_images(pixels, "pipeline")
        return images
