"""GIF (Zhang et al., 2023): light image-to-image, whose last latent CLIP then steers."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import interpolate, normalize

from baselines.gif_settings import GifSettings
from methods import hardware
from methods.data.images import load_square
from methods.data.pools import Request
from methods.diffusion.editing import Editor
from methods.encoders import Clip
from methods.seeds import stable_seed
from methods.settings import Sampling
from methods.text.prompts import PLACE, photo_of, photo_of_class


def entropy(logits: Tensor) -> Tensor:
    return -(logits.softmax(-1) * logits.log_softmax(-1)).sum(-1)


def informativeness(logits: Tensor, features: Tensor, source_logits: Tensor) -> Tensor:
    """The sum of GIF's three terms over one source's variants, which are the rows."""
    consistency = logits.softmax(-1)[:, source_logits.argmax()]
    gain = entropy(logits) - entropy(source_logits)
    shares = features.softmax(-1)
    diversity = (shares * (features.log_softmax(-1) - shares.mean(0).log())).sum(-1)
    return (consistency + gain + diversity).sum()


class Gif(Editor[GifSettings]):
    def rewrite(self, request: Request) -> Request:
        return replace(request, prompt=photo_of_class(self.train.classes[request.target]))

    def load(self, folder: Path, sampling: Sampling) -> None:
        super().load(folder, sampling)
        self.clip = Clip(self.settings.clip)
        self.clip.model.requires_grad_(False)
        texts = self.clip.class_features(photo_of(PLACE), self.train.classes)
        self.classes = self.clip.model.logit_scale.exp() * texts

    def refine(self, latents: Tensor, requests: Sequence[Request]) -> Tensor:
        return torch.cat(list(map(self._steered, latents.split(1), requests, strict=True)))

    def _steered(self, latent: Tensor, request: Request) -> Tensor:
        """Each image has rival variants of its own, so that it depends on no other request."""
        settings = self.settings
        noise = torch.Generator().manual_seed(stable_seed(request.seed, "gif"))
        shape = (settings.variants, latent.shape[1], 1, 1)
        # [variants, 2, channels, 1, 1]: each one's gain and offset.
        changes = torch.stack(
            [torch.rand(shape, generator=noise), torch.randn(shape, generator=noise)], 1
        )
        own, *rivals = changes.to(latent.device)

        def changed(change: Tensor) -> Tensor:
            return latent * (1 + change[0]) + change[1]

        source = load_square(self.train.pictures[request.source], self.clip.images.size)
        source_logits = self._logits(self.clip.images.embed([source]))[0]
        others = [self._features(changed(rival)) for rival in rivals]
        with torch.enable_grad():
            own = own.clone().requires_grad_()
            features = torch.cat([self._features(changed(own)), *others])
            score = informativeness(self._logits(features), features, source_logits)
            (gradient,) = torch.autograd.grad(score, own)
        steered = changed(own + settings.step_size * gradient.sign())
        return steered.clamp(latent - settings.radius, latent + settings.radius)

    def _features(self, latent: Tensor) -> Tensor:
        pixels = self.sample.base.decode_pixels(latent).clamp(0, 1)
        pixels = interpolate(pixels, self.clip.images.size, mode="bilinear", antialias=True)
        with hardware.autocast():
            return self.clip.images(pixels).float()

    def _logits(self, features: Tensor) -> Tensor:
        return normalize(features) @ self.classes.T
