"""The peers and re-balancers against worked examples."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from baselines.cutmix import CutMix
from baselines.cutmix_settings import CutMixSettings
from baselines.da_fusion import PREFIXES, WORDS, DaFusion
from baselines.da_fusion_settings import DaFusionSettings
from baselines.lws import ScaledHead
from baselines.mixup import Mixup
from baselines.mixup_settings import MixupSettings
from methods import registry
from methods.diffusion.base import DiffusionBase
from methods.loading import resolve
from methods.settings import Recipe
from tests.helpers.images import lopsided


def test_mixup_blends():
    own, partner = torch.full((1, 3, 2, 2), 10.0), torch.full((1, 3, 2, 2), 20.0)
    mixed, share = Mixup(MixupSettings()).combine(own, partner, 0.3, None)
    assert mixed.allclose(torch.tensor(17.0)) and share == 0.3


@pytest.mark.parametrize(("centre", "share"), [(112, 0.75), (0, 0.9375)])
def test_cutmix_labels_follow_the_clipped_box(centre, share):
    own, rng = torch.ones(1, 3, 224, 224), SimpleNamespace(integers=lambda side: centre)
    mixed, actual = CutMix(CutMixSettings()).combine(own, own * 0, 0.75, rng)
    assert actual == share == mixed.mean()


@given(st.sampled_from([Mixup, CutMix]), st.integers(0, 2**32))
def test_mixed_labels_are_the_shares_of_the_pixels(mixer, seed):
    pixels = torch.eye(3)[:, :, None, None].expand(3, 3, 16, 12)  # image i is all of colour i
    rng = np.random.default_rng(seed)
    mixed, labels = mixer(MixupSettings(probability=1)).mix(pixels, torch.eye(3), rng)
    assert mixed.mean((2, 3)).allclose(labels, atol=1e-6)


@pytest.mark.parametrize(
    ("mixer", "rate"), [(Mixup(MixupSettings()), 0.5), (CutMix(CutMixSettings()), 0.3)]
)
def test_the_share_of_batches_that_is_mixed(mixer, rate):
    pixels, rng = torch.zeros(2, 3, 4, 4), np.random.default_rng(0)
    mixed = [mixer.mix(pixels, torch.eye(2), rng)[0] is not pixels for _ in range(2000)]
    assert np.mean(mixed) == pytest.approx(rate, abs=0.03)


def test_lws_scales_the_bias_too():
    head = torch.nn.Linear(1, 3)
    head.weight.data, head.bias.data = torch.tensor([[1.0], [1], [0]]), torch.tensor([1, 0, 0.5])
    scaled = ScaledHead(head)
    scaled.scales.data = torch.tensor([0.5, 1, 3])
    for layer in (scaled, scaled.folded()):
        assert layer(torch.ones(1)).tolist() == [1, 1, 1.5]


def test_the_balanced_draw_gives_each_class_a_third():
    data = lopsided([100, 55, 10])
    drawn = Counter(data.real.labels[i] for i in data.batch(6000, 0, 0, balanced=True))
    assert [drawn[label] for label in range(3)] == pytest.approx([2000] * 3, abs=120)


@pytest.mark.parametrize("name", ["lws", "crt", "las", "pc-softmax"])
def test_rebalancing_moves_the_boundary_to_midway_between_two_classes(name):
    data = lopsided([1000, 100])
    torch.manual_seed(0)
    features = torch.randn(1, 1100, 1) + 2 * torch.tensor(data.real.labels)[:, None]
    # The Bayes rule for the lopsided data: its boundary is at 1 + ln(10) / 2, and not at 1.
    head = torch.nn.Linear(1, 2)
    head.weight.data = torch.tensor([[0.0], [2.0]])
    head.bias.data = torch.tensor([2 + np.log(10), 0], dtype=torch.float32)
    recipe = Recipe(min_steps=300, batch_size=128, optimiser="sgd", learning_rate=0.05)
    entry = registry.rebalancer(name)
    settings = entry.settings_class()().changed(training=recipe, head_smoothing=0)
    new = resolve(entry.target)(settings).fit(head, features, data, 0)
    assert new(torch.tensor([[0.7], [1.3]])).argmax(1).tolist() == [0, 1]
    assert head(torch.tensor([[1.3]])).argmax() == 0  # the first stage's head is left alone


def test_da_fusion_has_its_27_prefixes():
    assert len(set(PREFIXES)) == 27


def test_da_fusion_moves_only_the_words_of_classes_that_it_sees(birds, configure, tmp_path):
    generator, settings = configure().generator, DaFusionSettings(steps_per_class=2)
    DaFusion(settings, birds.subset([2, 3, 8]), generator).fit(0, tmp_path)
    base = DiffusionBase.load(generator)
    tables = load_file(tmp_path / WORDS)
    for number, encoder in enumerate(base.text_encoders):
        start = encoder.get_input_embeddings().weight[base.tokenizers[0].vocab["the</w>"]]
        moved = (tables[f"{number}.weight"] != start).any(1)
        assert moved.nonzero().flatten().tolist() == [1, 4]
