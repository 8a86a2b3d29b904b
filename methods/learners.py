"""What learners built on an image encoder have in common."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from methods import hardware
from methods.contracts import Learner, Step, TrainingRule
from methods.data.augment import Augment
from methods.data.batches import AugmentedImages, StepBatches, draws
from methods.data.images import Picture, load_square
from methods.data.loaders import loader_count, prepared, stacked
from methods.data.mixture import Mixture
from methods.data.pixels import from_bytes
from methods.encoders import INFERENCE_BATCH, Encoder
from methods.memory import large_tensor
from methods.seeds import random_for, stable_seed
from methods.settings import Augmentation, Recipe, Settings
from methods.training import optimise, rows_of_replica
from methods.weights import load_weights, save_weights
from methods.workspace import in_batches

BACKBONE = "backbone.safetensors"


class EncoderLearner[S: Settings](Learner[S]):
    def __init__(
        self, settings: S, classes: int, backbone: Encoder, augmentation: Augmentation
    ) -> None:
        super().__init__(settings)
        self.backbone, self.augment = backbone, Augment(augmentation, backbone.size)
        self.head = nn.Linear(backbone.width, classes).to(hardware.device())
        self._images: AugmentedImages | None = None

    def features(self, pictures: Sequence[Picture], augment_seed: int | None = None) -> Tensor:
        if augment_seed is None:
            return encode(self.backbone, pictures, self.test_view)
        # The next view of the same pictures finds them decoded.
        if self._images is None or self._images.pictures is not pictures:
            self._images = AugmentedImages(pictures, self.augment)
        batches = (draws(rows, augment_seed + rows.start) for rows in inference_rows(len(pictures)))
        made = self._images.ahead(batches, INFERENCE_BATCH)
        return _features_of(self.backbone, (pixels for _, pixels in made), len(pictures))

    def test_view(self, picture: Picture) -> Image.Image:
        return load_square(picture, self.backbone.size)

    def save(self, folder: Path) -> None:
        save_weights(self.backbone, folder / BACKBONE)

    def load(self, folder: Path) -> None:
        load_weights(self.backbone, folder / BACKBONE)


def inference_rows(count: int) -> Iterator[range]:
    return (
        range(count)[start : start + INFERENCE_BATCH] for start in range(0, count, INFERENCE_BATCH)
    )


def encode(
    backbone: Encoder,
    pictures: Sequence[Picture],
    view: Callable[[Picture], Image.Image] | None = None,
) -> Tensor:
    """The features of each picture's `view`, which by default is its central square."""
    view = view or partial(load_square, size=backbone.size)

    def prepare(rows: range) -> np.ndarray:
        return stacked(lambda row: np.asarray(view(pictures[row])), rows)

    loaders = min(
        loader_count(INFERENCE_BATCH * 3 * backbone.size**2), len(pictures) // INFERENCE_BATCH
    )
    batches = prepared(prepare, inference_rows(len(pictures)), loaders)
    return _features_of(backbone, (from_bytes(batch) for _, batch in batches), len(pictures))


def _features_of(backbone: Encoder, batches: Iterator[Tensor], count: int) -> Tensor:
    features = large_tensor(count, backbone.width)
    for rows, pixels in zip(in_batches("features", count, INFERENCE_BATCH), batches, strict=True):
        features[rows.start : rows.stop] = backbone.infer(pixels)
    return features


def augment_under(rule: TrainingRule[Any], settings: Augmentation, size: int) -> Augment:
    return Augment(settings, size, rule.augment if "augment" in rule.hooks() else None)


def train_on_pixels(
    learner: EncoderLearner[Any],
    model: nn.Module,
    loss: Callable[[Tensor, Tensor], Tensor],
    data: Mixture,
    rule: TrainingRule[Any],
    recipe: Recipe,
    seed: int,
) -> list[float]:
    """Trains `model` on the batches that `rule` draws, augments and mixes.

    `loss` is given their pixels and targets. Returns each step's loss.
    """
    augment = augment_under(rule, learner.augment.settings, learner.backbone.size)
    images = AugmentedImages(data.pictures, augment)
    # An epoch is as long as the real set, so a pool buys no extra steps.
    steps = recipe.steps_for(len(data.real))
    indices_at = partial(rule.draw, data, recipe.batch_size, seed)
    batch_at = StepBatches(
        images, indices_at, name="classifier", seed=seed, steps=steps, rows=rows_of_replica(recipe)
    )

    def loss_at(step: int, rows: slice) -> Tensor:
        indices, pixels = batch_at(step, rows)
        others = partial(images.pixels, seed=stable_seed(seed, "others", step, rows.start))
        at, targets = Step(data, step / steps, rows, others), data.labels(indices)
        # The same draw for every pass, so that a batch is mixed whole or not at all.
        return loss(*rule.mix_at(at, pixels, targets, random_for(seed, "mix", step)))

    losses = optimise("classifier", model.train(), loss_at, recipe, steps=steps, seed=seed)
    model.eval()
    return losses


def view_features(learner: Learner[Any], data: Mixture, views: int, seed: int) -> Tensor:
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
    draw: Callable[[Mixture, int, int, int], list[int]] | None = None,
) -> list[float]:
    """Train on frozen `view_features`. The pool's images are drawn uniformly, balanced or not.

    `loss` is given the head's outputs. The default is cross-entropy. `draw` is a rule's sampler.
    """
    steps = recipe.steps_for(len(data.real))
    sampler = draw or partial(Mixture.batch, balanced=balanced)

    def loss_at(step: int, rows: slice) -> Tensor:
        indices = sampler(data, recipe.batch_size, seed, step)[rows]
        views = torch.randint(len(features), (len(indices),))
        outputs = head(features[views, torch.as_tensor(indices)].to(hardware.device()))
        if loss:
            return loss(outputs, Drawn(indices, views, step / steps))
        return cross_entropy(outputs, data.labels(indices))

    return optimise(name, head, loss_at, recipe, steps=steps, seed=seed, optimiser=optimiser)
