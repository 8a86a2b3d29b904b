"""Does margin training make real DINOv2's concepts more alike within a class than between?"""

import pytest
import torch

from benchmarks.datasets.published.torchvision_sets import flowers
from methods.encoders import load_encoder
from methods.workspace import Workspace, working_in
from sca.embedder import concepts_of, train_embedder


@pytest.mark.slow
def test_margin_training_widens_the_held_out_gap(real_data, hub_model, configure):
    """Trains on the official training split, and measures on the official validation split."""
    both = flowers(real_data("flowers-102")).train
    train, held_out = both.subset(range(1020)), both.subset(range(1020, 2040))
    settings = configure(profile="cpu").sca.embedder
    backbone = settings.backbone.changed(model=hub_model("transformers", settings.backbone.model))
    labels, gaps = torch.tensor(held_out.labels), {}
    same, itself = labels[:, None] == labels, torch.eye(1020, dtype=torch.bool)
    for loss in (None, "cross_entropy", "margin"):
        with working_in(Workspace()):
            embedder = load_encoder(backbone)
            train_embedder(embedder, train, settings.changed(loss=loss), seed=0)
            concepts = concepts_of(
                embedder, [picture.open() for picture in held_out.pictures]
            ).cpu()
        cosine = concepts @ concepts.T
        within, between = cosine[same & ~itself].mean(), cosine[~same].mean()
        gaps[loss] = within - between
        print(f"\n{loss}: within {within:.3f}, between {between:.3f}, gap {gaps[loss]:.3f}")
    assert gaps["margin"] > gaps[None]
