"""Labels photos with an exported classifier, in timm's usual loop."""

from collections.abc import Sequence
from pathlib import Path

import timm
import torch
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import linear

from benchmarks.cli.speed.stock.common import DEVICE, autocast
from benchmarks.cli.speed.stock.loading import Photos, data_loader


@torch.inference_mode()
def predict(
    *, folder: str, files: Sequence[str], precision: str, official: bool, workers: int, out: str
) -> None:
    """If not `official`, the model is channels-last, and a JPEG shrinks as it is decoded."""
    layout = torch.contiguous_format if official else torch.channels_last
    model = timm.create_model(f"local-dir:{folder}/backbone", pretrained=True).eval()
    model.to(DEVICE, memory_format=layout)
    head = load_file(Path(folder, "head.safetensors"), DEVICE)
    config = timm.data.resolve_model_data_config(model)
    transform, side = timm.data.create_transform(**config), 2 * config["input_size"][-1]

    def prepare(file: str) -> Tensor:
        with Image.open(file) as image:
            if not official:
                image.draft(None, (side, side))
            return transform(image.convert("RGB"))

    labels = []
    for pixels, _ in data_loader(Photos([(f, 0) for f in files], prepare), 32, workers):
        with autocast(precision):
            features = model(pixels.to(DEVICE, memory_format=layout)).float()
        labels += linear(features, head["0.weight"], head["0.bias"]).argmax(1).tolist()
    Path(out).write_text("\n".join(map(str, labels)))
