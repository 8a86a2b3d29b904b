"""Image encoders from timm, transformers and open_clip, behind one interface."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import normalize

from methods import hardware
from methods.data.images import Category, square
from methods.data.pixels import to_pixels
from methods.model_files import NO_CODE
from methods.settings import EncoderSettings
from methods.text.prompts import PLACE
from methods.workspace import locate

INFERENCE_BATCH = 64
TEXT_BATCH = 256


class Encoder(nn.Module):
    """Turns images, with pixels from 0 to 1, into one vector each."""

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        network: nn.Module,
        size: int,
        statistics: Any,
        read: Callable[[Any], Tensor] = lambda output: output,
    ) -> None:
        super().__init__()
        self.network, self.size, self.read = network, size, read
        for name in ("mean", "std"):
            self.register_buffer(name, torch.tensor(statistics[name]).view(3, 1, 1), False)
        self.top = nn.Sequential()
        self.extend()

    def extend(self, *layers: nn.Module) -> None:
        """Put more layers after the network."""
        self.top.extend(layers)
        self.to(hardware.device()).to(memory_format=torch.channels_last).eval()
        self.width = self.embed([Image.new("RGB", (self.size, self.size))]).shape[1]

    def forward(self, pixels: Tensor) -> Tensor:
        return self.top(self.read(self.network((pixels - self.mean) / self.std)).flatten(1))

    @torch.no_grad()
    def infer(self, pixels: Tensor) -> Tensor:
        with hardware.autocast():
            return torch.cat([self(part).float() for part in pixels.split(INFERENCE_BATCH)])

    def embed(self, images: Sequence[Image.Image]) -> Tensor:
        return self.infer(to_pixels([square(image, self.size) for image in images]))


def load_encoder(settings: EncoderSettings, weights: bool = True) -> Encoder:
    """Without `weights`, only the model's configuration is read."""
    # Each library takes seconds to import, and a stage seldom needs more than one.
    source = locate(settings.model)
    if settings.library == "timm":
        import timm

        name = f"local-dir:{source}" if settings.pretrained else settings.model
        pretrained = settings.pretrained and weights
        network = timm.create_model(name, pretrained, num_classes=0, **settings.options)
        return Encoder(network, settings.size, network.pretrained_cfg)
    if settings.library == "transformers":
        from transformers import AutoConfig, AutoImageProcessor, AutoModel

        if weights:
            network = AutoModel.from_pretrained(
                source, use_safetensors=True, dtype=torch.float32, **NO_CODE
            )
        else:
            network = AutoModel.from_config(AutoConfig.from_pretrained(source, **NO_CODE))
        processor = AutoImageProcessor.from_pretrained(source, **NO_CODE)
        statistics = {"mean": processor.image_mean, "std": processor.image_std}
        return Encoder(network, settings.size, statistics, lambda output: output.pooler_output)
    return Clip(settings, weights).images


class Clip:
    """Both towers of an open_clip model."""

    def __init__(self, settings: EncoderSettings, weights: bool = True) -> None:
        import open_clip

        self.name = f"local-dir:{locate(settings.model)}"
        self.model = open_clip.create_model(
            self.name,
            device=hardware.device(),
            force_image_size=settings.size,
            load_weights=weights,
            require_pretrained=weights,
        ).eval()
        self.images = Encoder(self.model.visual, settings.size, self.model.visual.preprocess_cfg)

    @torch.no_grad()
    def similarity(self, images: Sequence[Image.Image], prompts: Sequence[str]) -> Tensor:
        """The cosine between each image and its prompt."""
        return torch.cosine_similarity(self.images.embed(images), self.text_features(prompts))

    @torch.no_grad()
    def text_features(self, prompts: Sequence[str]) -> Tensor:
        tokens = self._tokenizer(list(prompts)).to(hardware.device())
        with hardware.autocast():
            return torch.cat([self.model.encode_text(t).float() for t in tokens.split(TEXT_BATCH)])

    def class_features(self, template: str, classes: Sequence[Category]) -> Tensor:
        """[classes, width], each of length one. `template` has `{class}` and perhaps `{meta}`."""
        prompts = [template.replace("{meta}", c.meta).replace(PLACE, c.name) for c in classes]
        return normalize(self.text_features(prompts))

    @cached_property
    def _tokenizer(self) -> Callable[[list[str]], Tensor]:
        import open_clip

        return open_clip.get_tokenizer(self.name)
