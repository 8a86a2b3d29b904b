"""LIFT (Shi et al., 2024): a frozen CLIP ViT with small adapters, and a head made of text."""

from typing import Any

import torch
from PIL import Image, ImageOps
from torch import Tensor, nn
from torch.nn.functional import linear, normalize

from baselines.lift_settings import LiftSettings
from baselines.logit_adjusted import adjusted_loss
from methods import hardware
from methods.contracts import TrainingRule
from methods.data.images import Picture, load
from methods.data.mixture import Mixture
from methods.encoders import Clip
from methods.learners import EncoderLearner, linear_layer, train_on_pixels

PROMPT = "a photo of a {class}."
TEST_CROP = 224 / 256


def adapter_width(classes: int, blocks: int) -> int:
    """The largest power of two with which all adapters together are no larger than the head."""
    return 1 << max(0, (classes // (2 * blocks)).bit_length() - 1)


class Adapter(nn.Module):
    """AdaptFormer's branch. It starts as zero, so training starts from CLIP itself."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(features)
        self.down, self.up = nn.Linear(features, width), nn.Linear(width, features)
        self.scale = nn.Parameter(torch.ones(()))
        nn.init.kaiming_normal_(self.down.weight, nonlinearity="relu")
        for zero in (self.down.bias, self.up.weight, self.up.bias):
            nn.init.zeros_(zero)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.scale * self.up(self.down(self.norm(tokens)).relu())


class _WithAdapter(nn.Module):
    """A block's norm and MLP, and beside them an adapter on the same input."""

    def __init__(self, norm: nn.Module, mlp: nn.Module, adapter: Adapter) -> None:
        super().__init__()
        self.norm, self.mlp, self.adapter = norm, mlp, adapter

    def forward(self, tokens: Tensor) -> Tensor:
        return self.mlp(self.norm(tokens)) + self.adapter(tokens)


class _Scaled(nn.Module):
    def __init__(self, length: float) -> None:
        super().__init__()
        self.length = length

    def forward(self, features: Tensor) -> Tensor:
        return self.length * normalize(features.float())


class Lift(EncoderLearner[LiftSettings]):
    def __init__(self, settings: LiftSettings, classes: int) -> None:
        self.clip = Clip(settings.backbone)
        tower: Any = self.clip.model.requires_grad_(False).visual
        self.projection, tower.proj = tower.proj, None
        blocks = tower.transformer.resblocks
        width = settings.adapter_width or adapter_width(classes, len(blocks))
        for block in blocks:
            adapter = Adapter(len(self.projection), width)
            block.mlp, block.ln_2 = _WithAdapter(block.ln_2, block.mlp, adapter), nn.Identity()
        # The head's rows have length one, so the logits are cosines times this length.
        self.clip.images.extend(_Scaled(settings.scale))
        super().__init__(settings, classes, self.clip.images, settings.augmentation)

    def start_from_text(self, data: Mixture) -> nn.Parameter:
        """The head's rows: each class's text, mapped back to before CLIP's projection."""
        texts = self.clip.class_features(PROMPT, data.real.classes)
        return nn.Parameter(normalize(texts @ self.projection.T))

    def fit(self, data: Mixture, mixer: TrainingRule[Any], seed: int) -> list[float]:
        rows = self.start_from_text(data)

        def loss(pixels: Tensor, targets: Tensor) -> Tensor:
            features = self.backbone(pixels)
            with hardware.full_precision():
                logits = linear(features, normalize(rows))
                if "loss" in mixer.hooks():
                    return mixer.loss(logits, targets, data, 0.0)
                return adjusted_loss(logits, targets, data.prior)

        trained = nn.ModuleList([self.backbone, nn.ParameterList([rows])])
        losses = train_on_pixels(self, trained, loss, data, mixer, self.settings.training, seed)
        self.head = linear_layer(normalize(rows.detach()))
        return losses

    def test_view(self, picture: Picture) -> Image.Image:
        size = self.backbone.size
        margin = (1 - TEST_CROP) / 2
        image = ImageOps.fit(load(picture, size), (round(size / TEST_CROP),) * 2)
        start = round(margin * image.width)
        return image.crop((start, start, start + size, start + size))
