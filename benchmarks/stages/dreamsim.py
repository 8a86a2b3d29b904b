"""DreamSim (Fu et al., 2023), through its authors' package."""

import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import patch

import torch
from PIL import Image
from torch import Tensor, nn

from methods import hardware

DINO = "https://dl.fbaipublicfiles.com/dino/dino_vitbase16_pretrain/dino_vitbase16_pretrain.pth"
READY = "ready"


def load_dreamsim(folder: Path) -> Callable[[Sequence[Image.Image], Sequence[Image.Image]], Tensor]:
    """Returns a function from pairs of images to distances. Missing weights are downloaded."""
    from dreamsim import dreamsim
    from dreamsim.feature_extraction import vision_transformer

    def dino(repository: str, name: str) -> nn.Module:
        """The package would run the code on DINO's main branch, which unpickles these weights.

        It has a copy of DINO's network, so only the tensors are needed.
        """
        weights = torch.hub.load_state_dict_from_url(DINO, map_location="cpu", weights_only=True)
        network = vision_transformer.vit_base(patch_size=16, num_classes=0)
        network.load_state_dict(weights)
        return network

    folder.mkdir(parents=True, exist_ok=True)
    hub_folder = torch.hub.get_dir()
    try:
        with patch.object(torch.hub, "load", dino), redirect_stdout(sys.stderr):
            model, prepare = dreamsim(device=hardware.device().type, cache_dir=str(folder))
    finally:
        torch.hub.set_dir(hub_folder)  # The package has moved it.
    (folder / READY).touch()

    @torch.no_grad()
    def distances(first: Sequence[Image.Image], second: Sequence[Image.Image]) -> Tensor:
        sides = (torch.cat(list(map(prepare, images))) for images in (first, second))
        return model(*(pixels.to(hardware.device()) for pixels in sides)).flatten().cpu()

    return distances
