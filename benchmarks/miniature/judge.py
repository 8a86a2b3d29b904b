"""Reads the traits and the habitat off a picture, to measure what a generator drew.

It learns from the pre-training corpus alone, and no method or classifier ever uses it.
"""

from collections.abc import Sequence
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor, nn

from benchmarks.miniature.species import HABITATS, SPECIES, TRAITS, Traits
from methods import hardware
from methods.encoders import load_encoder
from methods.settings import EncoderSettings
from methods.weights import load_weights

WEIGHTS = "judge.safetensors"
QUESTIONS = (*TRAITS.values(), HABITATS)
BACKBONE = EncoderSettings(
    library="timm",
    model="resnet10t",
    pretrained=False,
    size=64,
    options={"channels": [24, 48, 64, 96], "stem_width": 16},
)


def answers(traits: Traits, habitat: str) -> list[int]:
    return [values.index(v) for values, v in zip(QUESTIONS, (*traits, habitat), strict=True)]


class Judge(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.backbone = load_encoder(BACKBONE)
        self.head = nn.Linear(self.backbone.width, sum(map(len, QUESTIONS))).to(hardware.device())

    @classmethod
    def load(cls, folder: Path) -> Judge:
        judge = cls()
        load_weights(judge, folder / WEIGHTS)
        return judge.eval()

    def beliefs(self, features: Tensor) -> list[Tensor]:
        """Log-probabilities for each of `QUESTIONS`."""
        logits = self.head(features).float().split([len(values) for values in QUESTIONS], dim=1)
        return [part.log_softmax(1) for part in logits]

    @torch.no_grad()
    def read(self, images: Sequence[Image.Image]) -> list[tuple[Traits, str, int]]:
        """Each image's traits, its habitat, and the benchmark species that it is most like."""
        beliefs = [part.cpu() for part in self.beliefs(self.backbone.embed(images))]
        table = torch.tensor([answers(species.traits, HABITATS[0]) for species in SPECIES])
        likeness = torch.stack([beliefs[i][:, table[:, i]] for i in range(len(TRAITS))]).sum(0)
        verdicts = []
        for row in range(len(images)):
            *traits, habitat = (
                values[part[row].argmax()] for values, part in zip(QUESTIONS, beliefs, strict=True)
            )
            verdicts.append((Traits(*traits), habitat, int(likeness[row].argmax())))
        return verdicts
