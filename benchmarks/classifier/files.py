"""A trained learner in a stage's folder. Its last layer stands apart, for the re-balancers."""

from pathlib import Path
from typing import Any

from safetensors.torch import load_file
from torch import nn

from benchmarks.graph.reference import MethodRef
from methods import hardware
from methods.contracts import Learner
from methods.weights import save_weights

HEAD = "head.safetensors"


def save_head(head: nn.Linear, folder: Path) -> None:
    save_weights(head, folder / HEAD)


def load_head(folder: Path) -> nn.Linear:
    state = load_file(folder / HEAD)
    classes, width = state["weight"].shape
    head = nn.Linear(width, classes)
    head.load_state_dict(state)
    return head.to(hardware.device())


def load_learner(reference: MethodRef, folder: Path) -> Learner[Any]:
    head = load_head(folder)
    learner = reference.build(head.out_features)
    learner.load(folder)
    learner.head = head
    return learner
