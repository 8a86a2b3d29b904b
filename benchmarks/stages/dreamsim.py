"""DreamSim (Fu et al., 2023), through its authors' package."""

from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from PIL import Image
from torch import Tensor

from methods import hardware

DINO = "facebookresearch/dino:7c446df5b9f45747937fb0d72314eb9f7b66930a"
READY = "ready"


def load_dreamsim(folder: Path) -> Callable[[Sequence[Image.Image], Sequence[Image.Image]], Tensor]:
    """Returns a function from pairs of images to distances. Missing weights are downloaded."""
    from dreamsim import dreamsim

    hub_load, hub_folder = torch.hub.load, torch.hub.get_dir()

    def pinned(repository: str, name: str) -> Any:
        """The package would run whatever is on DINO's main branch that day."""
        return hub_load(DINO, name, trust_repo=True, skip_validation=True)

    folder.mkdir(parents=True, exist_ok=True)
    try:
        with patch.object(torch.hub, "load", pinned), redirect_stdout(None):
            model, prepare = dreamsim(device=hardware.device().type, cache_dir=str(folder))
    finally:
        torch.hub.set_dir(hub_folder)  # The package has moved it.
    (folder / READY).touch()

    @torch.no_grad()
    def distances(first: Sequence[Image.Image], second: Sequence[Image.Image]) -> Tensor:
        sides = (torch.cat(list(map(prepare, images))) for images in (first, second))
        return model(*(pixels.to(hardware.device()) for pixels in sides)).flatten().cpu()

    return distances
