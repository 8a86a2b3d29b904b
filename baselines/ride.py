"""RIDE (Wang et al., 2021) as a second stage: cosine experts that are pushed to disagree."""

import torch
from torch import Tensor, nn
from torch.nn.functional import kl_div, normalize

from baselines.ride_settings import RideSettings
from methods import hardware
from methods.contracts import Rebalancer
from methods.data.mixture import Mixture
from methods.learners import Drawn, linear_layer, train_head
from methods.seeds import stable_seed

JITTER = 0.05
"""Exact copies would get the same gradients for ever."""


class RideLoss:
    def __init__(self, counts: Tensor, settings: RideSettings) -> None:
        self.settings, counts = settings, counts.double().clamp(min=counts[counts > 0].min().item())
        weights = 1 / (1 - settings.beta**counts)
        spread = settings.temperature_spread
        heat = spread * counts / counts.mean() + 1 - spread
        self.margins = (settings.largest_margin * (counts.min() / counts) ** 0.25).float()
        self.weights = (weights / weights.mean()).float()
        self.temperatures = (heat / heat.max()).float()

    def __call__(self, logits: Tensor, labels: Tensor, reweighted: bool) -> Tensor:
        """`logits` is [experts, batch, classes]."""
        ones = torch.ones_like(self.weights)
        weights, heat = (self.weights, self.temperatures) if reweighted else (ones, ones)
        log_p = (logits - self.settings.scale * self.margins * labels).log_softmax(-1)
        fit = -(log_p * labels * weights).sum() / (labels * weights).sum()
        together = (logits.mean(0).detach() / heat).log_softmax(-1).expand_as(logits)
        apart = kl_div((logits / heat).log_softmax(-1), together, reduction="sum", log_target=True)
        return fit - self.settings.diversity * heat.mean() ** 2 * apart / len(labels)


class Experts(nn.Module):
    def __init__(self, head: nn.Linear, settings: RideSettings) -> None:
        super().__init__()
        start = normalize(head.weight.detach()).expand(settings.experts, -1, -1)
        self.weight = nn.Parameter(start + JITTER * normalize(torch.randn_like(start), dim=-1))
        self.scale = settings.scale

    def directions(self) -> Tensor:
        return self.scale * normalize(self.weight, dim=-1)

    def forward(self, features: Tensor) -> Tensor:
        with hardware.full_precision():  # Margins are small parts of a cosine.
            return normalize(features) @ self.directions().mT


class Ride(Rebalancer[RideSettings]):
    def fit(self, head: nn.Linear, features: Tensor, data: Mixture, seed: int) -> nn.Linear:
        settings = self.settings
        torch.manual_seed(stable_seed(seed, "experts"))
        experts = Experts(head, settings)
        ride = RideLoss(data.class_sizes(settings.real_share), settings)

        def loss(logits: Tensor, drawn: Drawn) -> Tensor:
            return ride(
                logits, data.labels(drawn.indices), drawn.progress >= settings.reweight_from
            )

        # Its loss does the balancing, so images are drawn as they come.
        train_head(
            "RIDE", experts, features, data, settings.training, seed, balanced=False, loss=loss
        )
        # The mean logits, times the feature's length, which changes no ranking.
        return linear_layer(experts.directions().mean(0))
