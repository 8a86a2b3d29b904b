"""Saves and loads the trained part of a model, as safetensors."""

from pathlib import Path

from safetensors.torch import load_file, save_file
from torch import nn


def save_weights(model: nn.Module, path: Path) -> None:
    """Parameters that take no gradient are left out: they are the base's."""
    frozen = _frozen(model)
    state = model.state_dict()
    save_file({k: v.contiguous() for k, v in state.items() if k not in frozen}, path)


def load_weights(model: nn.Module, path: Path) -> None:
    missing, unexpected = model.load_state_dict(load_file(path), strict=False)
    if wrong := [*(set(missing) - _frozen(model)), *unexpected]:
        raise ValueError(f"{path} does not fit this model: see {', '.join(sorted(wrong)[:3])}.")


def _frozen(model: nn.Module) -> set[str]:
    return {name for name, weight in model.named_parameters() if not weight.requires_grad}
