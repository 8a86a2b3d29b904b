"""A published timm classifier, asked only about the classes that it shares with the dataset."""

from collections.abc import Sequence

import timm
import torch
from PIL import Image
from timm.data import ImageNetInfo, infer_imagenet_subset
from torch import Tensor

from methods.data.images import Category
from methods.encoders import Encoder
from methods.errors import plain
from methods.settings import EncoderSettings
from methods.workspace import locate


class Expert:
    def __init__(self, settings: EncoderSettings, classes: Sequence[Category]) -> None:
        network = timm.create_model(f"local-dir:{locate(settings.model)}", True, **settings.options)
        self.model = Encoder(network, settings.size, network.pretrained_cfg)
        names = network.pretrained_cfg.get("label_names")
        if not names and (subset := infer_imagenet_subset(network)):
            names = ImageNetInfo(subset).label_names()
        outputs = {_key(name): index for index, name in enumerate(names or ())}
        wnids = (category.code.partition("-")[0] for category in classes)  # Dogs adds the breed
        found = (
            outputs.get(wnid, outputs.get(_key(c.name), -1))
            for wnid, c in zip(wnids, classes, strict=True)
        )
        self.outputs = torch.tensor(list(found))
        """Its output for each class, by WordNet id or by name; -1 for one that it does not know."""

    def logits(self, images: Sequence[Image.Image]) -> Tensor:
        return self.model.embed(images).cpu()[:, self.outputs].masked_fill(self.outputs < 0, -1e30)


def _key(name: str) -> str:
    return plain(name).replace(" ", "")
