"""LIFT against worked values, and against open_clip's own zero-shot classifier."""

import math

import pytest
import torch
from PIL import Image

from baselines.lift import Adapter, Lift, adapter_width
from baselines.lift_settings import LiftSettings
from baselines.logit_adjusted import adjusted_loss
from methods.data.images import ImageFile
from methods.data.mixture import Mixture
from methods.data.pixels import to_pixels
from methods.encoders import Clip
from methods.rules import Rules
from methods.settings import EncoderSettings, Recipe

ENCODER = EncoderSettings(library="open_clip", model="random-clip-vit", size=32)


@pytest.mark.parametrize(
    ("classes", "width"), [(1000, 32), (102, 4), (365, 8), (8142, 256), (10, 1)]
)
def test_the_adapters_widths_are_the_papers(classes, width):
    assert adapter_width(classes, 12) == width


def test_an_adapter_on_worked_values():
    adapter = Adapter(2, 1)
    assert not adapter(torch.tensor([3.0, 1.0])).any()
    with torch.no_grad():
        adapter.down.weight.copy_(torch.tensor([[2.0, -1.0]]))
        adapter.up.weight.copy_(torch.tensor([[1.0], [-2.0]]))
        adapter.scale.fill_(0.5)
    # The norm gives (1, -1) and (-1, 1), which go down to 3 and to a -3 that the ReLU removes.
    outputs = adapter(torch.tensor([[3.0, 1.0], [1.0, 3.0]])).flatten().tolist()
    assert outputs == pytest.approx([1.5, -3, 0, 0], abs=1e-4)


def test_the_adjusted_loss_on_worked_values():
    logits, rare = torch.tensor([[0.0, math.log(3)]]), torch.tensor([[0.0, 1.0]])
    # 0.1 * 3 against 0.9 * 1 leaves the rare class a quarter.
    assert adjusted_loss(logits, rare, torch.tensor([0.9, 0.1])) == pytest.approx(math.log(4))


def test_it_starts_as_clip_and_trains_only_adapters_and_head(birds):
    recipe = Recipe(min_steps=3, batch_size=8, optimiser="sgd", learning_rate=0.1, warmup=0)
    lift, stock = Lift(LiftSettings(encoder=ENCODER, training=recipe), 30), Clip(ENCODER)
    pixels = to_pixels([picture.open() for picture in birds.pictures[:4]])
    features, projection = lift.backbone(pixels), stock.model.visual.proj
    assert torch.cosine_similarity(features @ projection, stock.images(pixels)).min() > 0.9999
    assert features.norm(dim=1).tolist() == pytest.approx([25] * 4)
    text = stock.text_features(["a photo of a brelt prima."]) @ projection.T
    assert torch.cosine_similarity(lift.start_from_text(Mixture(birds))[3:4], text) > 0.9999
    before = {name: weight.clone() for name, weight in lift.backbone.named_parameters()}
    lift.fit(Mixture(birds), Rules([]), 0)
    moved = [name for name, w in lift.backbone.named_parameters() if not w.equal(before[name])]
    assert moved and all(".adapter." in name for name in moved)
    assert lift.head.weight.norm(dim=1).tolist() == pytest.approx([1] * 30)


def test_it_is_tested_on_the_middle_seven_eighths(tmp_path):
    photo = Image.new("RGB", (256, 256), "red")
    photo.paste("blue", (10, 10, 246, 246))
    photo.save(tmp_path / "a.png")
    view = Lift(LiftSettings(encoder=ENCODER), 2).test_view(ImageFile(tmp_path / "a.png", "frame"))
    assert view.size == (32, 32) and view.getchannel("R").getextrema()[1] < 40
