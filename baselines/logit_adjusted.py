"""Logit adjustment (Menon et al., 2021), at tau = 1 the balanced softmax (Ren et al., 2020)."""

from torch import Tensor
from torch.nn.functional import cross_entropy

from baselines.logit_adjusted_settings import LogitAdjustedSettings
from methods.contracts import TrainingRule
from methods.data.mixture import Mixture


class LogitAdjusted(TrainingRule[LogitAdjustedSettings]):
    def loss(self, logits: Tensor, targets: Tensor, data: Mixture, smoothing: float) -> Tensor:
        return adjusted_loss(logits, targets, data.prior, self.settings.tau)


def adjusted_loss(logits: Tensor, targets: Tensor, prior: Tensor, tau: float = 1.0) -> Tensor:
    """The prior explains away the classes' sizes in training, so the plain logits are balanced.

    It has no label smoothing, whose even share would lift the rare classes a second time.
    """
    # A class with no image is never a target, and the floor keeps its term finite.
    return cross_entropy(logits + tau * prior.clamp(min=1e-12).log(), targets)
