"""A whole trial in one script: a classifier on torchvision's transforms, and its second stages."""

import random
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot

from benchmarks.cli.speed.stock.common import DEVICE, autocast
from benchmarks.cli.speed.stock.loading import Loader, Row


class Trial:
    """`settings` are a backbone's, as in a profile. `mixup` is the share of batches to mix."""

    def __init__(
        self, settings: dict[str, Any], classes: int, precision: str, loader: Loader, mixup: float
    ) -> None:
        self.settings, self.classes, self.precision = settings, classes, precision
        self.loader, self.mixup = loader, mixup
        self.backbone, width = _backbone(settings["encoder"])
        self.backbone.to(DEVICE, memory_format=loader.layout)
        self.head = nn.Linear(width, classes, device=DEVICE)

    def features(self, pixels: Tensor, precision: str | None = None) -> Tensor:
        with autocast(precision or self.precision):
            output = self.backbone(pixels)
        return getattr(output, "pooler_output", output).float()

    def mixed(self, pixels: Tensor, labels: Tensor, chance: float) -> tuple[Tensor, Tensor]:
        targets = one_hot(labels, self.classes).float()
        if random.random() >= chance:
            return pixels, targets
        share = random.betavariate(1, 1)
        return pixels.lerp(pixels.roll(1, 0), share), targets.lerp(targets.roll(1, 0), share)

    def fine_tune(self, real: Sequence[Row], steps: int) -> None:
        batches = self.loader.training(real, steps, self.settings["training"]["batch_size"])
        mixed = (self.mixed(*batch, self.mixup) for batch in self.loader.on_device(batches))
        weights = [*self.backbone.train().parameters(), *self.head.parameters()]
        self.optimise(lambda pixels: self.head(self.features(pixels)), weights, mixed, steps)
        self.backbone.eval()

    @torch.no_grad()
    def views(self, rows: Sequence[Row], count: int, chance: float) -> tuple[Tensor, Tensor]:
        """The features and targets of `count` augmented views of each photo."""
        batches = self.loader.in_order([*rows] * count, is_augmented=True)
        mixed = (self.mixed(pixels, labels, chance) for pixels, labels in batches)
        features, targets = zip(*((self.features(x), y) for x, y in mixed), strict=True)
        return torch.cat(features), torch.cat(targets)

    def optimise(
        self,
        model: Callable[[Tensor], Tensor],
        weights: Sequence[Tensor],
        batches: Iterator[tuple[Tensor, Tensor]],
        steps: int,
    ) -> None:
        rate, official = self.settings["training"]["learning_rate"], self.loader.official
        optimiser = torch.optim.AdamW(weights, rate, fused=None if official else True)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
        for inputs, targets in batches:
            (loss := cross_entropy(model(inputs), targets, label_smoothing=0.1)).backward()
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
            if official:
                loss.item()  # The scripts read it for their progress bar.

    @torch.no_grad()
    def test_features(self, test: Sequence[Row]) -> Tensor:
        precision = "float32" if self.loader.official else self.precision
        batches = self.loader.in_order(test, is_augmented=False)
        return torch.cat([self.features(pixels, precision) for pixels, _ in batches])

    def second_stage(
        self, kind: str, views: tuple[Tensor, Tensor], steps: int, batch: int
    ) -> Callable[[Tensor], Tensor]:
        """`lws` scales the last layer, and the others train a new one."""
        labels = views[1].argmax(1).tolist()
        counts = Counter(labels)
        drawn = _drawn(views, [1 / counts[label] for label in labels], steps, batch)
        if kind != "lws":
            new = nn.Linear(self.head.in_features, self.classes, device=DEVICE)
            self.optimise(new, list(new.parameters()), drawn, steps)
            return new
        scales = nn.Parameter(torch.ones(self.classes, device=DEVICE))

        def scaled(features: Tensor) -> Tensor:
            return scales * self.head(features).detach()

        self.optimise(scaled, [scales], drawn, steps)
        return scaled


def _backbone(encoder: dict[str, Any]) -> tuple[Any, int]:
    if encoder["library"] == "transformers":
        from transformers import AutoModel

        model = AutoModel.from_pretrained(encoder["model"])
        return model.eval(), model.config.hidden_size
    import timm

    name = f"local-dir:{encoder['model']}" if encoder["pretrained"] else encoder["model"]
    model = timm.create_model(name, encoder["pretrained"], num_classes=0, **encoder["options"])
    return model.eval(), model.num_features


def _drawn(
    views: tuple[Tensor, Tensor], chances: Sequence[float], steps: int, batch: int
) -> Iterator[tuple[Tensor, Tensor]]:
    chosen = torch.multinomial(torch.tensor(chances), steps * batch, True).view(steps, batch)
    return ((views[0][rows], views[1][rows]) for rows in chosen)


def run_trial(
    *,
    settings: dict[str, Any],
    classes: int,
    precision: str,
    official: bool,
    workers: int,
    real: Sequence[Row],
    test: Sequence[Row],
    steps: int,
    out: str,
    mixup: float = 0,
    second_stages: Mapping[str, tuple[int, int]] | None = None,
    rebalance_views: int = 0,
) -> None:
    """`second_stages` has the steps and the batch size of each. No features are computed twice."""
    loader = Loader(settings["encoder"]["size"], settings["augmentation"], official, workers)
    trial = Trial(settings, classes, precision, loader, mixup)
    plain = None
    if settings["frozen"]:
        rebalance_views, batch = settings["views"], settings["training"]["batch_size"]
        views = trial.views(real, rebalance_views, mixup)
        drawn = _drawn(views, [1.0] * len(views[0]), steps, batch)
        trial.optimise(trial.head, list(trial.head.parameters()), drawn, steps)
        plain = None if mixup else views
    else:
        trial.fine_tune(real, steps)
        save_file({name: w.contiguous() for name, w in trial.backbone.state_dict().items()}, out)
    heads: list[Callable[[Tensor], Tensor]] = [trial.head]
    for kind, recipe in (second_stages or {}).items():
        plain = plain or trial.views(real, rebalance_views, 0)
        heads.append(trial.second_stage(kind, plain, *recipe))
    features, labels = trial.test_features(test), torch.tensor([label for _, label in test])
    hits = ((head(features).argmax(1).cpu() == labels).float().mean() for head in heads)
    Path(f"{out}.top1").write_text(" ".join(f"{100 * share:.1f}" for share in hits))
