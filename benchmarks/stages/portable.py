"""A trained classifier as files that its backbone's own library loads, with no cache and no us."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from benchmarks.engine.spec import Output
from benchmarks.stages.classifier_model import hidden_layers, load_head
from benchmarks.stages.frozen import load_hidden
from benchmarks.stages.model_settings import ClassifierSettings
from methods import hardware
from methods.encoders import Clip, Encoder, load_encoder
from methods.learners import BACKBONE, linear_layer
from methods.model_files import INDEXES, NO_CODE
from methods.settings import EncoderSettings
from methods.weights import load_weights, save_weights
from methods.workspace import locate

BACKBONE_FOLDER, HEAD_FILE = "backbone", "head.safetensors"


@torch.no_grad()
def write_classifier(
    settings: ClassifierSettings, trained: Output, last_layer: Output, folder: Path
) -> Encoder:
    """Writes the backbone and the head into `folder`, and returns the backbone."""
    clip = Clip(settings.encoder) if settings.encoder.library == "open_clip" else None
    backbone = clip.images if clip else load_encoder(settings.encoder)
    if settings.frozen:
        standardise, *hidden = load_hidden(trained, backbone.width, settings.mlp_width)
        layers = [*hidden, load_head(last_layer)]
        layers[0] = _with_standardising(layers[0], **standardise.state_dict())
    else:
        backbone.extend(*hidden_layers(backbone.width, settings.mlp_width))
        load_weights(backbone, trained.folder / BACKBONE)
        layers = [*backbone.top, load_head(last_layer)]
    save_weights(nn.Sequential(*layers), folder / HEAD_FILE)
    (place := folder / BACKBONE_FOLDER).mkdir()
    if clip:
        _save_open_clip(clip, settings.encoder, place)
    elif settings.encoder.library == "timm":
        _save_timm(backbone, settings.encoder, place)
    else:
        _save_transformers(backbone, settings.encoder, place)
    return backbone


def _with_standardising(layer: Any, centre: Tensor, spread: Tensor) -> nn.Linear:
    """The layer that does to raw features what `layer` does to standardised ones."""
    weight = layer.weight / spread
    return linear_layer(weight, layer.bias - weight @ centre)


def _save_timm(backbone: Encoder, settings: EncoderSettings, folder: Path) -> None:
    from timm.models import save_for_hf

    network: Any = backbone.network
    size = settings.size
    # With these, timm's own transform prepares a photo as we do.
    ours = {"input_size": (3, size, size), "crop_pct": 1.0, "interpolation": "bicubic"}
    theirs = {k: v for k, v in network.pretrained_cfg.items() if not k.startswith("test_")}
    network.pretrained_cfg = theirs | ours | {"crop_mode": "center", "num_classes": 0}
    options = dict(settings.options)
    if settings.pretrained:
        source = json.loads((Path(locate(settings.model)) / INDEXES["timm"]).read_bytes())
        options = source.get("model_args", {}) | options
    network.to(memory_format=torch.contiguous_format)
    save_for_hf(network, folder, model_args=options, safe_serialization=True)


def _save_transformers(backbone: Encoder, settings: EncoderSettings, folder: Path) -> None:
    from transformers import AutoImageProcessor

    network: Any = backbone.network
    network.to(memory_format=torch.contiguous_format).save_pretrained(folder)
    processor = AutoImageProcessor.from_pretrained(locate(settings.model), **NO_CODE)
    side = settings.size
    processor.size, processor.crop_size = {"shortest_edge": side}, {"height": side, "width": side}
    processor.save_pretrained(folder)


def _save_open_clip(clip: Clip, settings: EncoderSettings, folder: Path) -> None:
    config = json.loads((Path(locate(settings.model)) / INDEXES["open_clip"]).read_bytes())
    config["model_cfg"]["vision_cfg"]["image_size"] = settings.size
    (folder / INDEXES["open_clip"]).write_text(json.dumps(config, indent=1))
    weights = {name: tensor.contiguous() for name, tensor in clip.model.state_dict().items()}
    save_file(weights, folder / "open_clip_model.safetensors")


def read_head(folder: Path, features: int, width: int | None, classes: int) -> nn.Sequential:
    head = nn.Sequential(*hidden_layers(features, width), nn.Linear(width or features, classes))
    head.load_state_dict(load_file(folder / HEAD_FILE))
    return head.to(hardware.device()).eval()
