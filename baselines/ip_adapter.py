"""IP-Adapter (Ye et al., 2023), as published, with no training: the source is the image prompt."""

from collections.abc import Sequence
from pathlib import Path

import torch
from diffusers import DDIMScheduler

from baselines.generative_settings import IpAdapterSettings
from methods.contracts import Rendered, Synthesizer
from methods.data.images import load_square
from methods.data.pools import Request
from methods.diffusion.stock import StockPipeline
from methods.settings import Sampling
from methods.workspace import locate

SEEN_AT = 224


class IpAdapter(Synthesizer[IpAdapterSettings]):
    needs_label = False

    def load(self, folder: Path, sampling: Sampling) -> None:
        adapter = self.settings.adapter
        assert adapter
        self.draw = StockPipeline(self.generator, sampling)
        pipeline, (weights, encoder) = self.draw.pipeline, map(Path, adapter.files)
        pipeline.scheduler = DDIMScheduler.from_config(pipeline.scheduler.config, clip_sample=False)
        pipeline.load_ip_adapter(
            locate(adapter.model),
            weights.parent.as_posix(),
            weights.name,
            image_encoder_folder=encoder.parent.as_posix(),
        )
        pipeline.set_ip_adapter_scale(self.settings.scale)

    def render(self, requests: Sequence[Request]) -> list[Rendered]:
        pipeline, size = self.draw.pipeline, self.generator.size
        guided = self.draw.sampling.guidance > 1

        def options(batch: Sequence[Request]) -> dict[str, object]:
            # Given as images, a batch's sources would all guide each of its prompts.
            sources = [load_square(self.train.pictures[r.source], SEEN_AT) for r in batch]
            embeds = pipeline.prepare_ip_adapter_image_embeds(
                [sources], None, pipeline.device, 1, guided
            )[0]
            return {
                "ip_adapter_image_embeds": [embeds.flatten(0, 1)[:, None]],
                "negative_prompt": [self.settings.negative_prompt] * len(batch),
                "height": size,
                "width": size,
            }

        with torch.no_grad():
            return list(map(Rendered, requests, self.draw(requests, options)))
