"""The classifier that every method is measured with, and the files that it is stored in."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from benchmarks.engine.spec import MethodRef, Output
from benchmarks.stages.model_settings import ClassifierSettings
from methods import hardware
from methods.contracts import Learner, TrainingRule
from methods.data.mixture import Mixture
from methods.encoders import load_encoder
from methods.learners import EncoderLearner, linear_layer, train_on_pixels
from methods.memory import large_tensor
from methods.weights import save_weights

HEAD, FEATURES = "head.safetensors", "features.safetensors"
"""The last layer is stored apart from the rest, for the re-balancers."""


def hidden_layers(features: int, width: int | None) -> nn.Sequential:
    """The first two of the paper's three-layer head; none without a `width`."""
    layers = nn.Sequential()
    if width:
        for inputs in (features, width):
            layers.extend([nn.Linear(inputs, width), nn.BatchNorm1d(width), nn.ReLU()])
    return layers


class Classifier(EncoderLearner[ClassifierSettings]):
    def __init__(self, settings: ClassifierSettings, classes: int) -> None:
        backbone = load_encoder(settings.encoder)
        if settings.mlp_width:
            backbone.extend(*hidden_layers(backbone.width, settings.mlp_width))
        super().__init__(settings, classes, backbone, settings.augmentation)

    def fit(self, data: Mixture, mixer: TrainingRule[Any], seed: int) -> list[float]:
        model, settings = nn.Sequential(self.backbone, self.head), self.settings

        def loss(pixels: Tensor, targets: Tensor) -> Tensor:
            return mixer.loss(model(pixels).float(), targets, data, settings.label_smoothing)

        return train_on_pixels(self, model, loss, data, mixer, settings.training, seed)


def save_features(features: Tensor, folder: Path) -> None:
    save_file({"features": features}, folder / FEATURES)


def load_features(*outputs: Output) -> Tensor:
    """The features in those outputs, joined along the axis of pictures."""
    first, *others = parts = [load_file(out.folder / FEATURES)["features"] for out in outputs]
    if not others:
        return first  # It stays mapped from its file.
    shape = (*first.shape[:-2], sum(part.shape[-2] for part in parts), first.shape[-1])
    return torch.cat(parts, dim=-2, out=large_tensor(*shape))


def save_head(head: nn.Linear, folder: Path) -> None:
    save_weights(head, folder / HEAD)


def load_head(trained: Output) -> nn.Linear:
    return linear_layer(**load_file(trained.folder / HEAD)).to(hardware.device())


def load_learner(reference: MethodRef, trained: Output) -> Learner[Any]:
    head = load_head(trained)
    learner = reference.build(head.out_features)
    learner.load(trained.folder)
    learner.head = head
    return learner
