"""Post-compensated softmax (Hong et al., 2021): takes the training prior out of the logits."""

from torch import Tensor, nn

from baselines.rebalancer_settings import CountingSettings
from methods.contracts import Rebalancer
from methods.data.mixture import Mixture
from methods.learners import linear_layer


class PcSoftmax(Rebalancer[CountingSettings]):
    def fit(self, head: nn.Linear, features: Tensor, data: Mixture, seed: int) -> nn.Linear:
        """The test's prior is taken to be even, since the true one would be test data."""
        counts = data.class_sizes(self.settings.real_share)
        # A class that was never seen would otherwise win every image.
        prior = counts.where(counts > 0, counts.max()) / counts.sum()
        return linear_layer(head.weight, head.bias - prior.log())
