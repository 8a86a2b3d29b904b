"""Finds a photo's object from DINOv2's patch tokens, with no labels and no segmentation model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize

from methods import hardware
from methods.data.pixels import to_pixels
from methods.encoders import Encoder

ATTENDED = 12 / 256
"""The share of an image's patches, of those that its class token attends to most, that start as
the object's. Those on its border start as the background's."""
ROUNDS = 10


class Patches(NamedTuple):
    tokens: Tensor
    """[images, side, side, width], each of length one."""
    attention: Tensor
    """[images, side, side]"""


@torch.no_grad()
def patches_of(encoder: Encoder, images: Sequence[Image.Image]) -> Patches:
    """Each whole image is squeezed to a square, so that its mask covers all of it."""
    network: Any = encoder.network
    network.set_attn_implementation("eager")  # The fused kernel does not give its weights.
    pixels = to_pixels([image.resize((encoder.size,) * 2) for image in images])
    with hardware.autocast():
        output = network((pixels - encoder.mean) / encoder.std, output_attentions=True)
    side = encoder.size // network.config.patch_size
    # The class token, and any registers, come before the patches.
    tokens = normalize(output.last_hidden_state[:, -side * side :].float(), dim=-1)
    attention = output.attentions[-1][:, :, 0, -side * side :].float().mean(1)
    return Patches(*(part.unflatten(1, (side, side)).cpu() for part in (tokens, attention)))


def two_clusters(patches: Patches) -> Tensor:
    """[2, width]: the directions of objects' and of backgrounds' patches, by spherical k-means."""
    tokens, attention = patches
    count = max(1, round(ATTENDED * attention[0].numel()))
    most = attention.flatten(1).topk(count).indices
    attended = tokens.flatten(1, 2).take_along_dim(most[..., None], 1).flatten(0, 1)
    is_border = torch.ones(attention.shape[1:], dtype=torch.bool)
    is_border[1:-1, 1:-1] = False
    centres = normalize(torch.stack([attended.mean(0), tokens[:, is_border].mean((0, 1))]))
    rows = tokens.flatten(0, 2)
    for _ in range(ROUNDS):
        is_object = objectness(rows, centres) > 0
        if is_object.all() or not is_object.any():
            break
        centres = normalize(torch.stack([rows[is_object].mean(0), rows[~is_object].mean(0)]))
    return centres


def objectness(tokens: Tensor, centres: Tensor) -> Tensor:
    """About 1 at the objects' centre, -1 at the backgrounds', and 0 between the two."""
    direction = centres[0] - centres[1]
    return tokens @ direction / (centres[0] @ direction).clamp(min=1e-6)
