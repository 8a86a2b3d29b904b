"""A timm classifier on torchvision's transforms, and heads on its frozen backbone."""

import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import timm
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, Dataset, RandomSampler, WeightedRandomSampler
from torchvision import transforms

from benchmarks.cli.speed.stock.common import DEVICE, Warm, autocast

Row = tuple[str, int]
"""A file and its label."""


class Photos(Dataset[tuple[Tensor, int]]):
    """Half of the draws come from the pool, if there is one."""

    def __init__(self, rows: Sequence[Row], transform: Any, pool: Sequence[Row] = ()) -> None:
        self.rows, self.transform, self.pool = rows, transform, pool

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        replaced = self.pool and random.random() < 0.5
        file, label = random.choice(self.pool) if replaced else self.rows[index]
        with Image.open(file) as image:
            return self.transform(image.convert("RGB")), label


class Classifier:
    """`settings` are a backbone's, as in a profile."""

    def __init__(
        self,
        settings: dict[str, Any],
        classes: int,
        precision: str,
        official: bool,
        workers: int = 0,
    ) -> None:
        encoder, augmentation = settings["encoder"], settings["augmentation"]
        self.precision, self.official, self.workers = precision, official, workers
        self.layout = torch.contiguous_format if official else torch.channels_last
        self.model = timm.create_model(encoder["model"], num_classes=classes, **encoder["options"])
        self.model.to(DEVICE, memory_format=self.layout)
        size, smooth = encoder["size"], transforms.InterpolationMode.BILINEAR
        ending = [transforms.ToTensor(), transforms.Normalize(0.45, 0.225)]
        ops = augmentation["randaugment_ops"]
        self.random = transforms.Compose(
            [
                transforms.RandomResizedCrop(size, (augmentation["min_crop_area"], 1)),
                transforms.RandomHorizontalFlip(),
                *([transforms.RandAugment(ops, interpolation=smooth)] if ops else []),
                *ending,
            ]
        )
        self.plain = transforms.Compose(
            [transforms.Resize(size), transforms.CenterCrop(size), *ending]
        )

    def batches(self, photos: Photos, size: int, sampler: Any = None) -> Any:
        options: dict[str, Any] = {"num_workers": self.workers, "pin_memory": DEVICE == "cuda"}
        for pixels, labels in DataLoader(photos, size, sampler=sampler, **options):
            yield pixels.to(DEVICE, non_blocking=True, memory_format=self.layout), labels.to(DEVICE)

    @torch.no_grad()
    def features(self, pixels: Tensor, precision: str) -> Tensor:
        with autocast(precision):
            return self.model.forward_head(self.model.forward_features(pixels), True).float()

    @torch.no_grad()
    def score(self, head: Any, test: Sequence[Row], out: str) -> None:
        self.model.eval()
        precision = "float32" if self.official else self.precision
        hits = sum(
            (head(self.features(pixels, precision)).argmax(1) == labels).sum().item()
            for pixels, labels in self.batches(Photos(test, self.plain), 64)
        )
        Path(f"{out}.top1").write_text(str(100 * hits / len(test)))


def train(
    *,
    real: Sequence[Row],
    pool: Sequence[Row],
    test: Sequence[Row],
    steps: int,
    mixup: float,
    out: str,
    **given: Any,
) -> None:
    net, recipe = Classifier(**given), given["settings"]["training"]
    model, size = net.model, recipe["batch_size"]
    fused = None if net.official else True
    optimiser = torch.optim.AdamW(model.parameters(), recipe["learning_rate"], fused=fused)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    photos = Photos(real, net.random, pool)
    for pixels, labels in net.batches(
        photos, size, RandomSampler(photos, num_samples=steps * size)
    ):
        targets = nn.functional.one_hot(labels, given["classes"]).float()
        if random.random() < mixup:
            share = random.betavariate(1, 1)
            pixels, targets = (x.lerp(x.roll(1, 0), share) for x in (pixels, targets))
        with autocast(net.precision):
            loss = cross_entropy(model(pixels).float(), targets, label_smoothing=0.1)
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        if net.official:
            loss.item()
    save_file({name: tensor.contiguous() for name, tensor in model.state_dict().items()}, out)
    net.score(model.get_classifier(), test, out)


def train_head(
    *,
    kind: str,
    weights: str | None,
    real: Sequence[Row],
    pool: Sequence[Row],
    test: Sequence[Row],
    steps: int,
    batch: int,
    views: int,
    out: str,
    warm: Warm = lambda: None,
    **given: Any,
) -> None:
    """`lws` scales the last layer, and the others train a new one."""
    net = Classifier(**given)
    if weights:
        net.model.load_state_dict(load_file(weights))
    old = net.model.eval().requires_grad_(False).get_classifier()
    new = nn.Linear(old.in_features, old.out_features, device=DEVICE)
    scales = nn.Parameter(torch.ones_like(old.bias))
    head = (lambda features: scales * old(features)) if kind == "lws" else new
    optimiser = torch.optim.SGD([scales, *new.parameters()], 0.03, 0.9)
    counts = Counter(label for _, label in real)
    chances = [1 / counts[label] for _, label in real]
    warm()
    if net.official:
        sampler = WeightedRandomSampler(chances, steps * batch)
        drawn = net.batches(Photos(real, net.random, pool), batch, sampler)
        pairs = ((net.features(pixels, net.precision), labels) for pixels, labels in drawn)
    else:
        every = net.batches(Photos([*real, *pool] * views, net.random), 64)
        parts = [(net.features(pixels, net.precision), labels) for pixels, labels in every]
        stored, known = map(torch.cat, zip(*parts, strict=True))
        shares = [*chances, *[sum(chances) / max(1, len(pool))] * len(pool)] * views
        chosen = torch.multinomial(torch.tensor(shares), steps * batch, True).view(steps, batch)
        pairs = ((stored[rows], known[rows]) for rows in chosen)
    for features, labels in pairs:
        cross_entropy(head(features), labels).backward()
        optimiser.step()
        optimiser.zero_grad()
    if test:
        net.score(head, test, out)
