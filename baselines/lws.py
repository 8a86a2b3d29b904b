"""Learnable weight scaling (Kang et al., 2020)."""

import copy

import torch
from torch import Tensor, nn

from baselines.rebalancer_settings import SecondStageSettings
from methods.contracts import Rebalancer
from methods.data.mixture import Mixture
from methods.learners import linear_layer, train_head


class ScaledHead(nn.Module):
    """A frozen layer whose logits, bias included, each get a learned factor."""

    def __init__(self, head: nn.Linear) -> None:
        super().__init__()
        self.head = copy.deepcopy(head).requires_grad_(False)
        self.scales = nn.Parameter(torch.ones_like(head.bias))

    def forward(self, features: Tensor) -> Tensor:
        return self.scales * self.head(features)

    def folded(self) -> nn.Linear:
        return linear_layer(self.scales[:, None] * self.head.weight, self.scales * self.head.bias)


class Lws(Rebalancer[SecondStageSettings]):
    def fit(self, head: nn.Linear, features: Tensor, data: Mixture, seed: int) -> nn.Linear:
        scaled = ScaledHead(head)
        train_head("LWS", scaled, features, data, self.settings.training, seed, balanced=True)
        return scaled.folded()
