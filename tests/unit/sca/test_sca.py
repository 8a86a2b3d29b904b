"""SCA's parts against their formulas."""

import math

import numpy as np
import pytest
import scipy.linalg
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from methods.diffusion.base import Condition, DiffusionBase, uncropped
from methods.diffusion.views import view_image
from sca.adapter import Adapter
from sca.adapter_files import NULL_CONCEPT
from sca.adapter_training import AdapterTraining, dropped_conditions
from sca.embedder import concepts_of, margin_loss
from sca.filter import keep_best
from sca.synthesizer import Sca
from sca.whitening import Whitening


def loss_at_angle(angle, scale=32.0, margin=0.35):
    """The sample is `angle` from its own class, and at right angles to the other."""
    features = torch.tensor([[3 * math.cos(angle), 3 * math.sin(angle), 0]], requires_grad=True)
    weights = torch.tensor([[2.0, 0, 0], [0, 0, 5]])
    loss = margin_loss(features, weights, torch.tensor([0]), scale, margin)
    loss.backward()
    return loss.item(), features.grad


@pytest.mark.parametrize("angle", [0.9, 1.2, 2.0])
def test_the_margin_is_added_to_the_angle(angle):
    expected = math.log1p(math.exp(-32 * math.cos(angle + 0.35)))
    assert loss_at_angle(angle)[0] == pytest.approx(expected, rel=1e-4, abs=1e-6)


def test_the_margin_loss_is_finite_and_rises_all_the_way_to_pi():
    losses, gradients = zip(*(loss_at_angle(a, 4) for a in np.linspace(0, np.pi, 60)), strict=True)
    assert (np.diff(losses) > 0).all()
    assert torch.cat(gradients).isfinite().all()


def test_each_kind_of_condition_dropout_has_its_own_five_percent():
    torch.manual_seed(0)
    image, text = dropped_conditions(200_000, 0.05)
    shares = [kind.float().mean() for kind in (image & ~text, text & ~image, image & text)]
    assert shares == pytest.approx([0.05] * 3, abs=0.002)


def test_the_filter_drops_the_union_of_both_scores_worst():
    scores = {"concept": range(20), "text": [1, *range(19, 1, -1), 0]}
    kept = keep_best([0] * 20, {name: list(values) for name, values in scores.items()}, 0.1)
    assert [index for index, flag in enumerate(kept) if not flag] == [0, 1, 19]


@pytest.mark.parametrize(("per_class", "dropped"), [(False, [0, 2, 4, 6]), (True, [0, 1, 2, 3])])
def test_a_class_that_scores_low_keeps_its_share_only_if_filtered_by_itself(per_class, dropped):
    targets = [0, 2] * 10  # Class 1 has no image.
    scores = [100 * target + index for index, target in enumerate(targets)]
    kept = keep_best(targets, {"concept": scores}, 0.2, per_class)
    assert [index for index, flag in enumerate(kept) if not flag] == dropped


@given(st.lists(st.tuples(st.integers(0, 5), st.floats(-1, 1), st.floats(-1, 1)), min_size=1))
def test_the_filter_never_empties_a_class_or_drops_more_than_it_may(rows):
    targets, *scores = zip(*rows, strict=True)
    kept = keep_best(targets, dict(zip("ab", scores, strict=True)), 0.3)
    assert {target for target, flag in zip(targets, kept, strict=True) if flag} == set(targets)
    assert kept.count(False) <= 0.6 * len(rows)


def test_only_the_resampler_image_attention_and_lora_learn(configure):
    config = configure()
    base = DiffusionBase.load(config.generator)
    adapter = Adapter(base.unet, 24, config.sca.adapter)
    text, pooled = base.encode_text(["a bird"])
    condition = Condition(text, pooled, uncropped(1, 32), adapter.tokens(torch.randn(1, 24)))
    base.predict(torch.randn(1, 8, 8, 8), torch.tensor([500]), condition).sum().backward()
    for name, weight in adapter.named_parameters():
        new = any(part in name for part in ("projector.", "to_k_ip", "to_v_ip", "lora_"))
        assert (weight.grad is not None) == new, name


def test_whitening_is_zca_under_the_given_weights():
    rng = np.random.default_rng(0)
    concepts, counts = rng.normal(2, 1, (40, 5)) @ rng.normal(0, 1, (5, 5)), rng.integers(1, 4, 40)
    batches = zip(
        *(torch.tensor(own).split(7) for own in (concepts, counts / counts.sum())), strict=True
    )
    ours = Whitening.of(batches, ridge=0.1)(torch.tensor(concepts)).numpy()
    repeated = np.repeat(concepts, counts, 0)
    covariance = np.cov(repeated.T, bias=True)
    root = scipy.linalg.sqrtm(covariance + 0.1 * np.trace(covariance) / 5 * np.eye(5))
    theirs = (repeated - repeated.mean(0)) @ np.linalg.inv(root)
    assert np.repeat(ours, counts, 0) == pytest.approx(theirs / theirs.std(), abs=1e-4)


@pytest.mark.parametrize("projector", ["resampler", "mlp"])
def test_an_adapter_with_the_whitening_folded_in_takes_plain_concepts(projector, configure):
    config = configure(f"sca.adapter.projector={projector}")
    adapter = Adapter(DiffusionBase.load(config.generator).unet, 24, config.sca.adapter)
    concepts = torch.randn(50, 24) * torch.linspace(0.1, 2, 24) + 1
    whitening = Whitening.of([(concepts, torch.full((50,), 0.02))], ridge=0.1)
    trained = adapter.tokens(whitening(concepts))
    assert not adapter.tokens(concepts).allclose(trained, atol=0.01)
    whitening.fold_into(adapter.first_layer)
    torch.testing.assert_close(adapter.tokens(concepts), trained, atol=1e-4, rtol=0)


def test_the_null_concept_is_the_training_sets_mean(birds, configure, tmp_path):
    config = configure()
    method = Sca(config.sca, birds, config.generator)
    method.fit(0, tmp_path)
    images = [view_image((picture, 0), 64) for picture in birds.pictures]
    mean = concepts_of(method.embedder, images).mean(0)
    assert load_file(tmp_path / NULL_CONCEPT)["null_concept"].allclose(mean, atol=1e-5)


def test_an_adapter_that_ignores_its_concepts_is_refused(birds, configure, tmp_path, monkeypatch):
    config, tokens = configure("sca.adapter.check_concepts=true"), Adapter.tokens
    monkeypatch.setattr(Adapter, "tokens", lambda self, concepts: tokens(self, concepts * 0))
    monkeypatch.setattr(AdapterTraining, "run", lambda self: None)
    with pytest.raises(RuntimeError, match="ignores its concepts"):
        Sca(config.sca, birds, config.generator).fit(0, tmp_path)
    assert not (tmp_path / NULL_CONCEPT).exists()
