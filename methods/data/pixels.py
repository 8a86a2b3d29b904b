"""Conversions between pictures and tensors. Tensors are [batch, 3, height, width] in 0 to 1."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from methods import hardware


def to_pixels(images: Sequence[Image.Image]) -> Tensor:
    return from_bytes(np.stack([np.asarray(image) for image in images]))


def from_bytes(batch: np.ndarray | Tensor) -> Tensor:
    """From [batch, height, width, 3]. Bytes are a quarter as much to send to the device."""
    return torch.as_tensor(batch).to(hardware.device(), non_blocking=True).permute(0, 3, 1, 2) / 255


def to_images(pixels: Tensor) -> list[Image.Image]:
    stacked = (pixels.float().clamp(0, 1) * 255).round().byte().permute(0, 2, 3, 1)
    return [Image.fromarray(array) for array in stacked.cpu().numpy()]
