"""The classifier that every method is measured with: a backbone and a linear head, end to end."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from benchmarks.classifier.settings import ClassifierSettings
from methods import hardware
from methods.contracts import BatchMixer, Learner
from methods.data.augment import augmenter
from methods.data.images import Picture, load_square
from methods.data.mixture import Mixture
from methods.data.pixels import to_pixels
from methods.encoders import INFERENCE_BATCH, load_encoder
from methods.seeds import random_for
from methods.settings import Settings
from methods.training import optimise
from methods.weights import load_weights, save_weights
from methods.workspace import in_batches

BACKBONE = "backbone.safetensors"
HEAD = "head.safetensors"


class Classifier(Learner[ClassifierSettings]):
    def __init__(self, settings: ClassifierSettings, classes: int) -> None:
        super().__init__(settings)
        self.backbone = load_encoder(settings.encoder)
        self.head = nn.Linear(self.backbone.width, classes).to(hardware.device())
        self.augment = augmenter(settings.augmentation, self.backbone.size)

    def fit(self, data: Mixture, mixer: BatchMixer[Settings], seed: int) -> list[float]:
        recipe = self.settings.training
        model = nn.Sequential(self.backbone, self.head).train()

        def loss_at(step: int) -> Tensor:
            indices = data.batch(recipe.batch_size, seed, step)
            pixels = self.augment([data.pictures[i] for i in indices])
            pixels, labels = mixer.mix(pixels, data.labels(indices), random_for(seed, "mix", step))
            logits = model(pixels).float()
            return cross_entropy(logits, labels, label_smoothing=self.settings.label_smoothing)

        # An epoch is as long as the real set, so a pool buys no extra steps.
        steps = recipe.steps_for(len(data.real))
        losses = optimise("classifier", model, loss_at, recipe, steps=steps, seed=seed)
        model.eval()
        return losses

    def features(self, pictures: Sequence[Picture], augment_seed: int | None = None) -> Tensor:
        if augment_seed is not None:
            torch.manual_seed(augment_seed)
        parts = []
        for batch in in_batches("features", len(pictures), INFERENCE_BATCH):
            chosen = [pictures[i] for i in batch]
            if augment_seed is None:
                pixels = to_pixels([load_square(p, self.backbone.size) for p in chosen])
            else:
                pixels = self.augment(chosen)
            parts.append(self.backbone.infer(pixels).cpu())
        return torch.cat(parts)

    def save(self, folder: Path) -> None:
        save_weights(self.backbone, folder / BACKBONE)
        save_head(self.head, folder)

    @classmethod
    def load(cls, settings: ClassifierSettings, folder: Path) -> "Classifier":
        head = load_head(folder)
        classifier = cls(settings, head.out_features)
        load_weights(classifier.backbone, folder / BACKBONE)
        classifier.head = head
        return classifier


def save_head(head: nn.Linear, folder: Path) -> None:
    save_weights(head, folder / HEAD)


def load_head(folder: Path) -> nn.Linear:
    state = load_file(folder / HEAD)
    classes, width = state["weight"].shape
    head = nn.Linear(width, classes)
    head.load_state_dict(state)
    return head.to(hardware.device())
