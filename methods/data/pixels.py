"""Conversions between pictures and tensors. Tensors are [batch, 3, height, width] in 0 to 1."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from methods import hardware


def to_pixels(images: Sequence[Image.Image]) -> Tensor:
    stacked = torch.from_numpy(np.stack([np.asarray(image) for image in images]))
    return stacked.to(hardware.device()).permute(0, 3, 1, 2) / 255


def to_images(pixels: Tensor) -> list[Image.Image]:
    stacked = (pixels.float().clamp(0, 1) * 255).round().byte().permute(0, 2, 3, 1)
    return [Image.fromarray(array) for array in stacked.cpu().numpy()]
