"""An adapter on disk, as stock diffusers' `load_ip_adapter` and `load_lora_weights` read it."""

import re
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from sca.adapter import Adapter

IP_ADAPTER = "ip_adapter.safetensors"
LORA = "pytorch_lora_weights.safetensors"
NULL_CONCEPT = "null_concept.safetensors"

# From the names in diffusers' projectors to those that its loader takes.
_PROJECTOR_NAMES = {
    r"\.to_out\.0\.": ".to_out.",
    r"^ff\.net\.0\.proj\.": "proj.0.",
    r"^ff\.net\.2\.": "proj.2.",
}


def _files(adapter: Adapter) -> dict[str, dict[str, Tensor]]:
    """Each file's tensors, which are the adapter's own and not copies."""
    image_branch: dict[str, Tensor] = {}
    for name, weight in adapter.projector.named_parameters():
        for ours, theirs in _PROJECTOR_NAMES.items():
            name = re.sub(ours, theirs, name)
        image_branch[f"image_proj.{name}"] = weight
    for number, processor in enumerate(adapter.unet.attn_processors.values()):
        if getattr(processor, "to_k_ip", None):
            image_branch[f"ip_adapter.{number}.to_k_ip.weight"] = processor.to_k_ip[0].weight
            image_branch[f"ip_adapter.{number}.to_v_ip.weight"] = processor.to_v_ip[0].weight
    lora: dict[str, Tensor] = {
        f"unet.{name.replace('.default.', '.')}": weight
        for name, weight in adapter.unet.named_parameters()
        if ".lora_" in name
    }
    files = {IP_ADAPTER: image_branch, NULL_CONCEPT: {"null_concept": adapter.null_concept}}
    return files | ({LORA: lora} if lora else {})


def save_adapter(adapter: Adapter, folder: Path) -> None:
    for name, tensors in _files(adapter).items():
        save_file(tensors, folder / name)


@torch.no_grad()
def load_adapter(adapter: Adapter, folder: Path) -> None:
    for name, tensors in _files(adapter).items():
        stored = load_file(folder / name)
        if {k: v.shape for k, v in stored.items()} != {k: v.shape for k, v in tensors.items()}:
            raise ValueError(f"{folder / name} does not fit this base and these settings.")
        for key, tensor in tensors.items():
            tensor.copy_(stored[key])
