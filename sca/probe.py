"""Table 13's probe: a linear layer on the frozen concept embedder, and no generation."""

from typing import Any

from methods.contracts import TrainingRule
from methods.data.mixture import Mixture
from methods.encoders import load_encoder
from methods.learners import EncoderLearner, train_head, view_features
from sca.embedder import train_embedder
from sca.settings import ProbeSettings


class Probe(EncoderLearner[ProbeSettings]):
    def __init__(self, settings: ProbeSettings, classes: int) -> None:
        backbone = load_encoder(settings.backbone)
        super().__init__(settings, classes, backbone, settings.embedder.augmentation)

    def fit(self, data: Mixture, mixer: TrainingRule[Any], seed: int) -> list[float]:
        train_embedder(self.backbone, data.real, self.settings.embedder, seed)
        features = view_features(self, data, self.settings.views, seed)
        recipe = self.settings.training
        return train_head("probe", self.head, features, data, recipe, seed, balanced=False)
