"""A classifier on a frozen backbone, which sees each view of an image once for all that follows."""

from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from scipy import sparse
from torch import Tensor, nn

from benchmarks.engine.spec import Output
from benchmarks.stages import specs
from benchmarks.stages.classifier import build_rules, mixture
from benchmarks.stages.classifier_model import (
    hidden_layers,
    load_features,
    save_features,
    save_head,
)
from benchmarks.stages.outputs import LOSSES
from methods import hardware
from methods.contracts import Step
from methods.data.batches import AugmentedImages, draws
from methods.encoders import INFERENCE_BATCH, load_encoder
from methods.learners import Drawn, augment_under, train_head
from methods.memory import large_tensor
from methods.seeds import random_for, stable_seed
from methods.weights import save_weights
from methods.workspace import in_batches

LABELS, HIDDEN = "labels.npz", "hidden.safetensors"
MIXED_TOGETHER = 16
"""Small batches, so that a mixer's draws vary as much as they would over a long training."""


def encode_views(out: Path, spec: specs.EncodeViews) -> None:
    data, seed, views = mixture(spec.train, spec.pool), spec.seed, spec.views
    first = len(spec.train) if spec.pool else 0
    count = len(data.pictures) - first
    backbone, rule = load_encoder(spec.encoder), build_rules(spec.rules)
    images = AugmentedImages(
        data.pictures, augment_under(rule, spec.augmentation, spec.encoder.size)
    )
    # Row r is view r // count of picture r % count. Each view takes them in a different order.
    shuffled = (random_for(seed, "view order", view).permutation(count) for view in range(views))
    rows = np.concatenate([view * count + order for view, order in enumerate(shuffled)])
    features, labels = large_tensor(len(rows), backbone.width), []
    seeds = {
        start: stable_seed(seed, "views", first, start)
        for start in range(0, len(rows), MIXED_TOGETHER)
    }
    drawn = (draws(first + rows[at : at + MIXED_TOGETHER] % count, seeds[at]) for at in seeds)
    augmented = images.ahead(drawn, MIXED_TOGETHER)
    for batch in in_batches("features", len(rows), INFERENCE_BATCH):
        mixed = []
        for start in batch[::MIXED_TOGETHER]:
            hardware.seed(seeds[start])
            indices, pixels = next(augmented)
            others = partial(images.pixels, seed=stable_seed(seeds[start]))
            step = Step(data, 0.5, slice(0, len(indices)), others)
            rng = random_for(seed, "mix", start)
            pixels, soft = rule.mix_at(step, pixels, data.labels(indices), rng)
            mixed.append(pixels)
            labels.append(sparse.csr_array(soft.cpu().numpy()))
        places = torch.from_numpy(rows[batch.start : batch.stop])
        features[places] = backbone.infer(torch.cat(mixed)).cpu()
    save_features(features.unflatten(0, (views, count)), out)
    sparse.save_npz(out / LABELS, sparse.vstack(labels, "csr")[np.argsort(rows)])


class _Standardise(nn.Module):
    """Backbones' features differ widely in scale, and so would their best learning rates."""

    centre: Tensor
    spread: Tensor

    def __init__(self, sample: Tensor) -> None:
        super().__init__()
        rows = sample.flatten(0, -2)
        self.register_buffer("centre", rows.mean(0))
        self.register_buffer("spread", rows.var(0, correction=0).mean().sqrt())

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.centre) / self.spread


def _below_last_layer(sample: Tensor, width: int | None) -> nn.Sequential:
    return nn.Sequential(_Standardise(sample), *hidden_layers(sample.shape[-1], width))


def train_frozen(out: Path, spec: specs.TrainFrozen) -> None:
    settings, train, seed = spec.settings, spec.train, spec.seed
    data, features = mixture(train, spec.pool, spec.mixing), load_features(*spec.views)
    stored = [sparse.load_npz(views.folder / LABELS) for views in spec.views]
    sizes = [part.shape[0] // len(features) for part in stored]
    blocks = product(range(len(features)), zip(stored, sizes, strict=True))
    labels = sparse.vstack([part[view * n : (view + 1) * n] for view, (part, n) in blocks], "csr")
    torch.manual_seed(stable_seed(seed, "classifier weights"))
    hidden = _below_last_layer(features[:, : len(train)], settings.mlp_width)
    head = nn.Linear(settings.mlp_width or features.shape[2], len(train.classes))
    model = nn.Sequential(hidden, head).to(hardware.device())

    def loss(logits: Tensor, drawn: Drawn) -> Tensor:
        rows = drawn.views.numpy() * features.shape[1] + drawn.indices
        soft = torch.from_numpy(labels[rows].toarray()).to(logits.device)
        return rule.loss(logits.float(), soft, data, settings.label_smoothing)

    recipe, rule = settings.training, build_rules(spec.rules)
    losses = train_head(
        "classifier", model, features, data, recipe, seed, balanced=False, loss=loss, draw=rule.draw
    )
    save_weights(hidden, out / HIDDEN)
    save_head(head, out)
    LOSSES.write(out, losses)


def load_hidden(trained: Output, features: int, width: int | None) -> nn.Sequential:
    """The layers between a frozen backbone and the last one. The first standardises."""
    hidden = _below_last_layer(torch.zeros(1, features), width)
    hidden.load_state_dict(load_file(trained.folder / HIDDEN))
    return hidden.eval().to(hardware.device())


@torch.no_grad()
def through_hidden(out: Path, spec: specs.ThroughHidden) -> None:
    raw, width = load_features(spec.features), spec.width
    hidden = load_hidden(spec.classifier, raw.shape[-1], width)
    rows, result = raw.flatten(0, -2), large_tensor(*raw.shape[:-1], width or raw.shape[-1])
    for part, place in zip(rows.split(4096), result.flatten(0, -2).split(4096), strict=True):
        place.copy_(hidden(part.to(hardware.device())))
    save_features(result, out)
