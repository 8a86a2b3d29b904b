"""Label-aware smoothing (Zhong et al., 2021): LWS, with more smoothing for larger classes."""

import torch
from torch import Tensor, nn

from baselines.las_settings import LasSettings
from baselines.lws import ScaledHead
from methods.contracts import Rebalancer
from methods.data.mixture import Mixture
from methods.learners import Drawn, train_head
from methods.training import make_optimiser


def smoothing_for(counts: Tensor, head: float, tail: float) -> Tensor:
    """Where all classes are of one size, all are the tail."""
    rank = (counts - counts.min()) / (counts.max() - counts.min()).clamp(min=1e-6)
    return tail + (head - tail) * torch.sin(torch.pi / 2 * rank)


def smoothed_loss(logits: Tensor, labels: Tensor, smoothing: Tensor) -> Tensor:
    log_p = logits.float().log_softmax(1)
    by_class = (1 - smoothing) * log_p + smoothing * log_p.mean(1, keepdim=True)
    return -(labels * by_class).sum(1).mean()


class Las(Rebalancer[LasSettings]):
    def fit(self, head: nn.Linear, features: Tensor, data: Mixture, seed: int) -> nn.Linear:
        settings, recipe, scaled = self.settings, self.settings.training, ScaledHead(head)
        counts = data.class_sizes(settings.real_share)
        smoothing = smoothing_for(counts, settings.head_smoothing, settings.tail_smoothing)
        layer = list(scaled.head.requires_grad_(True).parameters())
        rate = recipe.learning_rate * settings.layer_rate_multiplier
        groups = [{"params": [scaled.scales]}, {"params": layer, "lr": rate}]

        def loss(logits: Tensor, drawn: Drawn) -> Tensor:
            return smoothed_loss(logits, data.labels(drawn.indices), smoothing)

        optimiser = make_optimiser(recipe, scaled, groups)
        train_head(
            "LAS",
            scaled,
            features,
            data,
            recipe,
            seed,
            balanced=True,
            loss=loss,
            optimiser=optimiser,
        )
        return scaled.folded()
