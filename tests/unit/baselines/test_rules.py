"""Training rules, their combinations, and the pieces of cut-paste and GIF."""

import math

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import stats
from torchvision.transforms import InterpolationMode, TrivialAugmentWide
from torchvision.transforms.autoaugment import _apply_op

from baselines.cmo import Cmo
from baselines.cmo_settings import CmoSettings
from baselines.cut_paste import without_object
from baselines.foreground import Patches, objectness, two_clusters
from baselines.gif import informativeness
from baselines.trivial_augment import BINS, WIDE
from methods import registry
from methods.contracts import Step
from methods.data.mixture import Mixture
from methods.errors import InputError
from tests.helpers.images import blobs, lopsided, pool_image


@pytest.mark.parametrize("name", WIDE)
def test_trivial_augments_operations_are_torchvisions(name):
    image, space = blobs(0).resize((64, 64)), TrivialAugmentWide()._augmentation_space(BINS)
    magnitudes, signed = space[name]
    assert space.keys() == WIDE.keys()
    for number, sign in ((7, 1), (22, -1 if signed else 1)):
        magnitude = sign * float(magnitudes[number]) if magnitudes.ndim else 0.0
        theirs = _apply_op(image, name, magnitude, InterpolationMode.BILINEAR, None)
        ours = WIDE[name](image, sign * number / (BINS - 1))
        assert np.abs(np.asarray(ours, float) - np.asarray(theirs)).mean() < 0.6


def test_cmo_pastes_every_class_as_often_and_labels_by_area():
    data, rng = lopsided([90, 9, 1]), np.random.default_rng(0)

    def load(indices):
        return data.labels(indices)[:, :, None, None].expand(-1, -1, 8, 8)

    def mixed(progress):
        step, common = Step(data, progress, slice(0, 6000), load), [0] * 6000
        return Cmo(CmoSettings(probability=1)).mix_at(step, load(common), data.labels(common), rng)

    pixels, targets = mixed(0.5)
    assert pixels.mean((2, 3)).allclose(targets)
    assert (targets[:, 1:] > 0).float().mean(0).tolist() == pytest.approx([1 / 3] * 2, abs=0.02)
    assert mixed(0.01)[1][:, 0].all() and not mixed(0.99)[1][:, 1:].any()


def test_the_prior_is_what_batches_hold():
    data = Mixture(lopsided([9, 1]).real, [pool_image(1)] * 3 + [pool_image(0)], 0.4)
    assert data.prior.tolist() == pytest.approx([0.64, 0.36])
    assert data.labels(data.batch(20_000, 0, 0)).mean(0) == pytest.approx(data.prior, abs=0.01)


def test_a_combination_has_one_spelling():
    entry = registry.method("LIFT+cmo+difffusion")
    assert (entry.name, entry.title) == ("da-fusion+lift+cmo", "DA-Fusion + LIFT + CMO")
    assert entry == registry.method("da-fusion+lift+cmo")


@pytest.mark.parametrize(
    ("name", "message"),
    [("sca+copies", "more than one"), ("sca+crt", "--rebalance"), ("sca+zero-shot", "alone")],
)
def test_a_combination_that_cannot_run_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        registry.method(name)


def test_the_clusters_find_a_planted_object():
    torch.manual_seed(0)
    is_object = torch.zeros(6, 8, 8, dtype=torch.bool)
    is_object[:, 2:6, 3:7] = True
    tokens = torch.eye(16)[is_object.long()] + 0.1 * torch.randn(6, 8, 8, 16)
    centres = two_clusters(Patches(tokens, is_object + torch.rand(6, 8, 8)))
    assert (objectness(tokens, centres) > 0).equal(is_object)


def test_nothing_of_a_removed_object_stays():
    image, hole = Image.new("RGB", (90, 60), (0, 200, 0)), Image.new("L", (90, 60))
    image.paste("red", box := (20, 10, 70, 50))
    hole.paste(255, box)
    assert np.abs(np.asarray(without_object(image, hole), int) - (0, 200, 0)).max() <= 1


def test_gifs_score_against_scipy():
    shares = np.array([[0.5, 0.5], [0.2, 0.8]])
    logits, source = torch.tensor(shares).log(), torch.tensor([0.0, math.log(9)])
    gain = stats.entropy(shares, axis=1).sum() - 2 * stats.entropy([0.1, 0.9])
    diversity = sum(stats.entropy(row, shares.mean(0)) for row in shares)
    assert informativeness(logits, logits, source) == pytest.approx(1.3 + gain + diversity)
