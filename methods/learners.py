"""What learners built on an image encoder have in common."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from methods import hardware
from methods.contracts import Learner, S
from methods.data.augment import Augment
from methods.data.images import Picture, load_square
from methods.data.mixture import Mixture
from methods.data.pixels import to_pixels
from methods.encoders import INFERENCE_BATCH, Encoder
from methods.memory import large_tensor
from methods.seeds import stable_seed
from methods.settings import Augmentation, Recipe
from methods.training import optimise
from methods.weights import load_weights, save_weights
from methods.workspace import in_batches

BACKBONE = "backbone.safetensors"


class EncoderLearner(Learner[S]):
    def __init__(
        self, settings: S, classes: int, backbone: Encoder, augmentation: Augmentation
    ) -> None:
        super().__init__(settings)
        self.backbone, self.augment = backbone, Augment(augmentation, backbone.size)
        self.head = nn.Linear(backbone.width, classes).to(hardware.device())

    def features(self, pictures: Sequence[Picture], augment_seed: int | None = None) -> Tensor:
        augment = None if augment_seed is None else self.augment
        return encode(self.backbone, pictures, augment, augment_seed or 0)

    def save(self, folder: Path) -> None:
        save_weights(self.backbone, folder / BACKBONE)

    def load(self, folder: Path) -> None:
        load_weights(self.backbone, folder / BACKBONE)


def encode(
    backbone: Encoder,
    pictures: Sequence[Picture],
    augment: Augment | None = None,
    seed: int = 0,
) -> Tensor:
    """The features of each picture: under `augment`, or else those of its central square."""
    features = large_tensor(len(pictures), backbone.width)
    for batch in in_batches("features", len(pictures), INFERENCE_BATCH):
        chosen = [pictures[i] for i in batch]
        if augment:
            pixels = augment(chosen, seed + batch.start)
        else:
            pixels = to_pixels([load_square(picture, backbone.size) for picture in chosen])
        features[batch.start : batch.stop] = backbone.infer(pixels)
    return features


def view_features(learner: Learner[S], data: Mixture, views: int, seed: int) -> Tensor:
    """[views, pictures, width], under random augmentation."""
    features = large_tensor(views, len(data.pictures), learner.head.in_features)
    for number, view in enumerate(features):
        view.copy_(learner.features(data.pictures, stable_seed(seed, "view", number)))
    return features


def linear_layer(weight: Tensor, bias: Tensor | None = None) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], len(weight), device=weight.device)
    layer.load_state_dict({"weight": weight, "bias": weight[:, 0] * 0 if bias is None else bias})
    return layer


class Drawn(NamedTuple):
    """A batch of stored features."""

    indices: list[int]
    views: Tensor
    progress: float
    """The share of the steps that are done."""


def train_head(
    name: str,
    head: nn.Module,
    features: Tensor,
    data: Mixture,
    recipe: Recipe,
    seed: int,
    *,
    balanced: bool,
    loss: Callable[[Tensor, Drawn], Tensor] | None = None,
    optimiser: torch.optim.Optimizer | None = None,
) -> list[float]:
    """Train on frozen `view_features`. The pool's images are drawn uniformly, balanced or not.

    `loss` is given the head's outputs. The default is cross-entropy.
    """
    steps = recipe.steps_for(len(data.real))

    def loss_at(step: int, rows: slice) -> Tensor:
        indices = data.batch(recipe.batch_size, seed, step, balanced=balanced)[rows]
        views = torch.randint(len(features), (len(indices),))
        outputs = head(features[views, torch.as_tensor(indices)].to(hardware.device()))
        if loss:
            return loss(outputs, Drawn(indices, views, step / steps))
        return cross_entropy(outputs, data.labels(indices))

    return optimise(name, head, loss_at, recipe, steps=steps, seed=seed, optimiser=optimiser)
