"""Stage 1: the concept embedder, fine-tuned with an additive angular margin (Section 3.1)."""

import math
from collections.abc import Sequence

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize, one_hot

from methods import hardware
from methods.data.augment import Augment
from methods.data.batches import AugmentedImages, StepBatches
from methods.data.images import ImageSet
from methods.data.mixture import real_batch
from methods.encoders import Encoder
from methods.seeds import stable_seed
from methods.training import make_optimiser, optimise, rows_of_replica
from sca.settings import EmbedderSettings


def margin_loss(
    features: Tensor, class_weights: Tensor, labels: Tensor, scale: float, margin: float
) -> Tensor:
    """Equation 1 in ArcFace's form: each sample against the other classes."""
    with hardware.full_precision():
        cosine = normalize(features.float()) @ normalize(class_weights.float()).T
        # The floor keeps the root's gradient finite at a cosine of 1 or -1.
        sine = (1 - cosine.square()).clamp(min=1e-12).sqrt()
        widened = cosine * math.cos(margin) - sine * math.sin(margin)
        # Past pi - margin, cos(angle + margin) would rise again; go on down from where it ends.
        beyond = cosine - (1 - math.cos(margin))
        widened = torch.where(cosine > -math.cos(margin), widened, beyond)
        is_target = one_hot(labels, len(class_weights)).bool()
        return cross_entropy(scale * torch.where(is_target, widened, cosine), labels)


def train_embedder(
    backbone: Encoder, train: ImageSet, settings: EmbedderSettings, seed: int
) -> None:
    if settings.loss is None:
        return
    torch.manual_seed(stable_seed(seed, "embedder head"))
    width, recipe = settings.head_width, settings.training
    head = nn.Sequential(
        *(nn.Linear(backbone.width, width), nn.BatchNorm1d(width), nn.ReLU()),
        *(nn.Linear(width, width), nn.BatchNorm1d(width)),
    )
    classes = nn.Linear(width, len(train.classes), bias=False)
    model = nn.ModuleList([backbone, head, classes]).to(hardware.device()).train()

    steps = recipe.steps_for(len(train))
    batch_at = StepBatches(
        AugmentedImages(train.pictures, Augment(settings.augmentation, backbone.size)),
        lambda step: real_batch(train, recipe.batch_size, seed, step, settings.balanced),
        name="embedder",
        seed=seed,
        steps=steps,
        rows=rows_of_replica(recipe),
    )

    def loss_at(step: int, rows: slice) -> Tensor:
        indices, pixels = batch_at(step, rows)
        features = head(backbone(pixels))
        labels = torch.tensor([train.labels[i] for i in indices], device=features.device)
        if settings.loss == "cross_entropy":
            return cross_entropy(classes(features), labels)
        return margin_loss(features, classes.weight, labels, settings.scale, settings.margin)

    head_rate = recipe.learning_rate * settings.head_rate_multiplier
    groups = [
        {"params": list(backbone.parameters())},
        {"params": [*head.parameters(), classes.weight], "lr": head_rate},
    ]
    optimiser = make_optimiser(recipe, model, groups)
    optimise("embedder", model, loss_at, recipe, steps=steps, seed=seed, optimiser=optimiser)
    backbone.eval()


def concepts_of(backbone: Encoder, images: Sequence[Image.Image]) -> Tensor:
    """The concept is the backbone's normalised output. The head serves only the loss."""
    return normalize(backbone.embed(images))
