"""Training on frozen features, as the re-balancers share it (Appendix C of the SCA paper)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from methods import hardware
from methods.data.mixture import Mixture
from methods.settings import Recipe
from methods.training import optimise


def train_balanced(
    name: str, head: nn.Module, features: Tensor, data: Mixture, recipe: Recipe, seed: int
) -> None:
    """Class-balanced real images with probability 1 - P, and otherwise the pool's, uniformly."""

    def loss_at(step: int) -> Tensor:
        indices = data.batch(recipe.batch_size, seed, step, balanced=True)
        views = torch.randint(len(features), (len(indices),))
        batch = features[views, indices].to(hardware.device())
        return cross_entropy(head(batch), data.labels(indices))

    optimise(name, head, loss_at, recipe, steps=recipe.steps_for(len(data.real)), seed=seed)
