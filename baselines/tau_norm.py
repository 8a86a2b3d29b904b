"""Tau-normalisation (Kang et al., 2020): evens out the lengths of the classes' weights."""

from torch import Tensor, nn

from baselines.tau_norm_settings import TauNormSettings
from methods.contracts import Rebalancer
from methods.data.mixture import Mixture
from methods.learners import linear_layer


class TauNorm(Rebalancer[TauNormSettings]):
    def fit(self, head: nn.Linear, features: Tensor, data: Mixture, seed: int) -> nn.Linear:
        return linear_layer(
            head.weight / head.weight.norm(dim=1, keepdim=True) ** self.settings.tau
        )
