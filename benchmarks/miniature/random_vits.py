"""Two tiny vision transformers with random weights, for the methods that need one in `smoke`."""

from pathlib import Path

import torch
from transformers import BitImageProcessor, Dinov2Config, Dinov2Model

from benchmarks.miniature.clip import save_clip, untrained_clip


def make_clip(out: Path) -> None:
    vision = {"image_size": 32, "patch_size": 8, "width": 32, "head_width": 16, "layers": 2}
    save_clip(untrained_clip(out, vision, width=16), out)


def make_dinov2(out: Path) -> None:
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1}
    Dinov2Model(Dinov2Config(image_size=32, patch_size=4, **sizes)).save_pretrained(out)
    BitImageProcessor().save_pretrained(out)
