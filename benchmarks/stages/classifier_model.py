"""The classifier that every method is measured with, and the files that it is stored in."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from benchmarks.engine.spec import MethodRef, Output
from benchmarks.stages.model_settings import ClassifierSettings
from methods import hardware
from methods.contracts import BatchMixer, Learner
from methods.data.mixture import Mixture
from methods.encoders import load_encoder
from methods.learners import EncoderLearner, linear_layer
from methods.memory import large_tensor
from methods.seeds import random_for
from methods.settings import Settings
from methods.training import optimise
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

    def fit(self, data: Mixture, mixer: BatchMixer[Settings], seed: int) -> list[float]:
        recipe = self.settings.training
        model = nn.Sequential(self.backbone, self.head).train()

        indices_at = data.batches(recipe.batch_size, seed)
        pixels_at = self.augment.batches(
            "classifier", seed, lambda *place: [data.pictures[i] for i in indices_at(*place)]
        )

        def loss_at(step: int, rows: slice) -> Tensor:
            indices, pixels = indices_at(step, rows), pixels_at(step, rows)
            # The same draw for every pass, so that a batch is mixed whole or not at all.
            pixels, labels = mixer.mix(pixels, data.labels(indices), random_for(seed, "mix", step))
            logits = model(pixels).float()
            return cross_entropy(logits, labels, label_smoothing=self.settings.label_smoothing)

        # An epoch is as long as the real set, so a pool buys no extra steps.
        steps = recipe.steps_for(len(data.real))
        losses = optimise("classifier", model, loss_at, recipe, steps=steps, seed=seed)
        model.eval()
        return losses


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
