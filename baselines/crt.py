"""Classifier re-training (Kang et al., 2020)."""

import torch
from torch import Tensor, nn

from baselines.rebalancer_settings import SecondStageSettings
from methods.contracts import Rebalancer
from methods.data.mixture import Mixture
from methods.learners import train_head
from methods.seeds import stable_seed


class Crt(Rebalancer[SecondStageSettings]):
    def fit(self, head: nn.Linear, features: Tensor, data: Mixture, seed: int) -> nn.Linear:
        torch.manual_seed(stable_seed(seed, "new head"))
        fresh = nn.Linear(head.in_features, head.out_features).to(head.weight.device)
        train_head("cRT", fresh, features, data, self.settings.training, seed, balanced=True)
        return fresh
