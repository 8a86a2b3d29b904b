"""A trained learner in a stage's folder. Its last layer stands apart, for the re-balancers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from benchmarks.graph.reference import MethodRef
from methods import hardware
from methods.contracts import Learner
from methods.learners import linear_layer
from methods.memory import large_tensor
from methods.weights import save_weights

HEAD, FEATURES = "head.safetensors", "features.safetensors"


def save_features(features: Tensor, folder: Path) -> None:
    save_file({"features": features}, folder / FEATURES)


def load_features(folders: Sequence[Path]) -> Tensor:
    """Each folder's pictures after the last one's."""
    first, *others = parts = [load_file(folder / FEATURES)["features"] for folder in folders]
    if not others:
        return first  # mapped from its file
    shape = (*first.shape[:-2], sum(part.shape[-2] for part in parts), first.shape[-1])
    return torch.cat(parts, dim=-2, out=large_tensor(*shape))


def save_head(head: nn.Linear, folder: Path) -> None:
    save_weights(head, folder / HEAD)


def load_head(folder: Path) -> nn.Linear:
    return linear_layer(**load_file(folder / HEAD)).to(hardware.device())


def load_learner(reference: MethodRef, folder: Path) -> Learner[Any]:
    head = load_head(folder)
    learner = reference.build(head.out_features)
    learner.load(folder)
    learner.head = head
    return learner
