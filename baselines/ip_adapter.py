"""IP-Adapter (Ye et al., 2023), as published, with no training: the source is the image prompt."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from diffusers import DDIMScheduler

from baselines.ip_adapter_settings import IpAdapterSettings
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
        prepare = pipeline.prepare_ip_adapter_image_embeds

        def one_for_each_prompt(
            images: list[Any], embeds: None, device: torch.device, repeats: int, guided: bool
        ) -> list[torch.Tensor]:
            """The pipeline would let all of a batch's images guide each of its prompts."""
            return [prepare([images], None, device, 1, guided)[0].flatten(0, 1)[:, None]]

        pipeline.prepare_ip_adapter_image_embeds = one_for_each_prompt

    def render(self, requests: Sequence[Request]) -> list[Rendered]:
        def options(batch: Sequence[Request]) -> dict[str, object]:
            sources = (self.train.pictures[request.source] for request in batch)
            return {
                "ip_adapter_image": [load_square(source, SEEN_AT) for source in sources],
                "negative_prompt": [self.settings.negative_prompt] * len(batch),
                **dict.fromkeys(("height", "width"), self.generator.size),
            }

        return list(map(Rendered, requests, self.draw(requests, options), strict=True))
