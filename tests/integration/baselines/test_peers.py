"""The newer peers and re-balancers against worked examples, and on the aviary."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from baselines.da_fusion_settings import DaFusionSettings
from baselines.diff_ii import on_circle
from baselines.diff_mix import DiffMix
from baselines.diff_mix_settings import DiffMixSettings
from baselines.diffusemix import blend, mask
from baselines.fractals import fractal
from baselines.las import smoothed_loss, smoothing_for
from baselines.pc_softmax import PcSoftmax
from baselines.rebalancer_settings import CountingSettings
from baselines.ride import Experts, RideLoss
from baselines.ride_settings import RideSettings
from baselines.tau_norm import TauNorm
from baselines.tau_norm_settings import TauNormSettings
from benchmarks.datasets.aviary import draw_split
from benchmarks.datasets.dataset import Dataset
from benchmarks.engine.models import SHIPPED
from benchmarks.miniature.judge import Judge
from benchmarks.miniature.species import SPECIES
from benchmarks.stages.requests import read_requests
from benchmarks.suites.pools import PoolPlan
from methods import registry
from methods.data.mixture import Mixture
from methods.data.pixels import to_pixels
from methods.data.pools import Request
from methods.diffusion.base import DiffusionBase
from methods.diffusion.inversion import invert
from methods.diffusion.sampler import Sampler
from methods.learners import linear_layer
from methods.loading import resolve
from methods.settings import Sampling
from methods.workspace import current, working_in
from tests.helpers.images import lopsided, pool_image

COUNTS = torch.tensor([100.0, 55, 10])


def close(values):
    return pytest.approx(values, abs=2e-6, rel=1e-6)


def test_the_steps_of_image_to_image(configure):
    assert [Sampling(steps=25).steps_at(s) for s in (0.1, 0.7, 0.8)] == [2, 17, 20]
    steps = [Sampling(steps=50).steps_at(s) for s in DaFusionSettings().strengths]
    assert steps == [12, 25, 37, 50] and np.mean(steps) == 31
    (use,) = DaFusionSettings().fitting_uses([30] * 200, configure().generator)
    assert use.passes / (3 * 4) == 200_000


@pytest.mark.parametrize(
    ("strength", "gamma", "target", "source"),
    [(0.7, 0.8, 0.751759, 0.248241), (0.8, 0.8, 0.836512, 0.163488), (0.7, 0.5, 0.83666, 0.16334)],
)
def test_diff_mixs_labels(strength, gamma, target, source, birds):
    method = DiffMix(DiffMixSettings(gamma=gamma), birds, None)
    weight = method.weight(Request(0, 2, "", 0), strength)
    (label,) = Mixture(birds, [pool_image(2, weight=weight)], 0.5).labels([len(birds)])
    assert label[:3].tolist() == close([source, 0, target]) and label.sum() == close(1)
    assert method.weight(Request(0, 0, "", 0), strength) == 1


@pytest.mark.parametrize(
    ("sources", "shares"),
    [("any_class", [1 / 3] * 3), ("any_image", [0.6, 0.3, 0.1]), ("own_class", [1, 0, 0])],
)
def test_where_diff_mixs_sources_come_from(sources, shares):
    train = lopsided([60, 30, 10]).real
    method = DiffMix(DiffMixSettings(sources=sources), train, None)
    made = [method.rewrite(Request(5, 0, "", seed)) for seed in range(1500)]
    drawn = np.bincount([train.labels[request.source] for request in made], minlength=3)
    assert drawn / 1500 == pytest.approx(shares, abs=0.04)
    assert made[0].prompt == "a photo of a <class-0> thing"


@given(st.integers(0, 2**32), st.floats(0, 1))
def test_diff_iis_circle_is_the_published_formula_and_keeps_the_length(seed, turn):
    rng = np.random.default_rng(seed)
    first, second = (3 * v / np.linalg.norm(v) for v in rng.normal(size=(2, 50)))
    angle = math.acos(first @ second / 9)
    a = turn * 2 * math.pi / angle
    theirs = (math.sin((1 + a) * angle) * first - math.sin(a * angle) * second) / math.sin(angle)
    ours = on_circle(torch.tensor(first), torch.tensor(second), turn)
    assert ours.numpy() == close(theirs) and ours.norm() == close(3)
    assert on_circle(ours, ours, turn).equal(ours)


def test_inversion_leads_back_to_the_image_and_an_opening_prompt_leads_away(birds, configure):
    base = DiffusionBase.load(configure().generator)
    sample = Sampler(base, Sampling(steps=50, guidance=1, solver="ddim"))
    sources, prompts = [bird.open() for bird in birds.pictures[:2]], ["a photo of a bird"] * 2
    noise = invert(base, base.encode_pixels(to_pixels(sources)), prompts, 50)

    def error(**options):
        return np.abs(np.stack(sample(prompts, [0, 1], **options)) - np.stack(sources, dtype=float))

    opening = (["a photo of a bird on the ocean"] * 2, 0.3)
    assert error(starts=noise).mean() < 12 < error(starts=noise, opening=opening).mean()


def test_diffusemixs_mask_blend_and_fractals():
    weights = mask(256)
    assert (weights[:119] == 0).all() and (weights[137:] == 1).all() and len(weights) == 256
    assert weights[118:138] == close(np.linspace(0, 1, 20))
    real, made, pattern = (np.full((256, 256, 3), value) for value in (100, 200, 50))
    corners = {
        tuple(blend(real, made, pattern, turns, 0.2)[::255, ::255, 0].round().ravel())
        for turns in range(4)
    }
    assert corners == {
        (90, 170, 90, 170),
        (170, 90, 170, 90),
        (90, 90, 170, 170),
        (170, 170, 90, 90),
    }
    patterns = [fractal(32, np.random.default_rng(seed)) for seed in range(20)]
    assert all(
        own.min() >= 0 and own.max() <= 255 and own.std((0, 1)).max() > 20 for own in patterns
    )


def test_tau_norm_drops_the_bias():
    head = linear_layer(torch.tensor([[3.0, 4]]), torch.ones(1))
    new = TauNorm(TauNormSettings(tau=0.5)).fit(head, None, None, 0)
    assert new(torch.eye(2)).flatten().tolist() == close([1.341641, 1.788854])


def test_las():
    smoothing = smoothing_for(COUNTS, 0.3, 0)
    assert smoothing.tolist() == close([0.3, 0.212132, 0])
    assert smoothed_loss(torch.tensor([[2.0, 1, 0]]), torch.eye(3)[:1], smoothing) == close(
        0.707606
    )
    assert smoothing_for(torch.ones(3), 0.3, 0).tolist() == [0, 0, 0]


def test_ride():
    ride = RideLoss(COUNTS, RideSettings())
    assert ride.margins.tolist() == close([0.281171, 0.326497, 0.5])
    assert ride.weights.tolist() == close([0.234940, 0.426204, 2.338856])
    assert ride.temperatures.tolist() == close([1, 0.9839, 0.9678])
    logits, label = torch.tensor([[[2.0, 1, 0]], [[0, 1, 2]], [[1, 2, 0]]]), torch.eye(3)[1:2]
    assert ride(logits, label, reweighted=False) == close(30.788627)
    assert RideLoss(COUNTS, RideSettings(diversity=0))(logits, label, False) == close(30.952004)
    torch.manual_seed(0)
    experts, features = Experts(torch.nn.Linear(4, 3), RideSettings()), torch.randn(50, 4)
    folded = linear_layer(experts.directions().mean(0))(features)
    assert folded.argsort().equal(experts(features).mean(0).argsort())


def test_pc_softmax_and_the_counts_with_a_pool():
    head = linear_layer(torch.tensor([[2.0], [1.5], [0.5], [0]]))
    new = PcSoftmax(CountingSettings()).fit(head, None, lopsided([90, 9, 1, 0]), 0)
    assert new(torch.ones(1)).tolist() == close([2.105361, 3.907946, 5.10517, 0.105361])
    pool = [pool_image(1, weight=0.75)] * 20 + [pool_image(2, kept=False)]
    sizes = Mixture(lopsided([90, 9, 1]).real, pool, 0.5).class_sizes(0.8)
    assert sizes.tolist() == close([72 + 1, 7.2 + 3, 0.8])


def test_the_authors_policy(birds, configure, graph):
    train, config = birds.subset([0, 1, 2]), configure("pool.policy=authors")
    plan = PoolPlan(graph, config, Dataset(train, train), train, 0)
    rules = {
        name: config.pool_for(registry.method(name)) for name in ("da-fusion", "diff-mix", "sca")
    }
    assert [
        (pool.counts(train.counts)[:3], pool.synthetic_fraction) for pool in rules.values()
    ] == [
        ([20, 10, 0], 0.5),
        ([8, 8, 0], 0.1),
        ([2, 2, 0], 0.5),
    ]
    asked = read_requests(plan.requests(registry.method("da-fusion")).run_here(), train, 0, 30)
    assert {(r.source, r.variant) for r in asked} == {(s, v) for s in range(3) for v in range(10)}
    pool = [pool_image(0).model_copy(update={"request": request}) for request in asked]
    data, plain = Mixture(train, pool, **dict(rules["da-fusion"].mixing)), Mixture(train)
    pairs = zip(data.batch(600, 0, 0), plain.batch(600, 0, 0), strict=True)
    variants = [(asked[own - len(train)], real) for own, real in pairs if own != real]
    assert all(request.source == real for request, real in variants)
    assert len(variants) == pytest.approx(300, abs=40) and len({r for r, _ in variants}) == 30


def test_each_peer_has_its_own_base_unless_all_get_the_same(configure):
    def bases(*settings):
        config = configure(*settings, profile="paper")
        names = ("sca", "real-guidance", "da-fusion", "diff-ii", "ip-adapter", "sca-sd15")
        return [config.generation(registry.method(name)).generator.model[-3:] for name in names]

    assert bases() == ["1.0", "1-5", "1-4", "1-5", "1-5", "1-5"]
    assert bases("same_base=true") == ["1.0", "1.0", "1.0", "1.0", "1-5", "1-5"]


def test_diff_mix_diff_aug_and_diff_ii_share_one_fit(birds, configure, graph):
    # In the small profiles, tuning gave Diff-II settings of its own for the fit.
    fit = getattr(configure(), "diff-mix").tuning.model_dump(mode="json")
    config = configure("diff-aug.strengths=[1]", ("diff-ii.tuning", fit))
    plan = PoolPlan(graph, config, Dataset(birds, birds), birds, 0)
    assert len({plan.fitted(registry.method(n)) for n in ("diff-mix", "diff-aug", "diff-ii")}) == 1


@pytest.mark.parametrize("name", ["da-fusion", "diff-mix"])
def test_learnt_words_draw_their_own_species_and_more_so_at_a_higher_strength(
    name, configure, tmp_path
):
    """Four species of different colours. Each source is of another than its target."""
    labels, everything = (0, 3, 6, 15), draw_split("train", 6)
    train = everything.subset([i for label in labels for i in everything.members[label]])
    short = (
        "da-fusion={steps_per_class=60, images_per_class=2}",
        "diff-mix.tuning.training={min_steps=60, batch_size=8}",
    )
    config, entry = configure(*short, profile="mini"), registry.method(name)
    settings = config.of(entry).changed(**{"sources": "own_class"} if name == "diff-mix" else {})
    requests = [Request((6 * (n % 4) + 6 + n // 4) % 24, labels[n % 4], "", n) for n in range(24)]
    judge = Judge.load(SHIPPED / "aviary-judge")

    def build(settings):
        return resolve(entry.target)(settings, train, config.generator)

    def own_colour(folder, strength):
        method = build(settings.changed(strengths=(strength,)))
        method.load(folder, config.sampling)
        seen = judge.read([made.image for made in method.render(requests)])
        return np.mean(
            [
                t.body == SPECIES[r.target].traits.body
                for (t, *_), r in zip(seen, requests, strict=True)
            ]
        )

    (untrained := tmp_path / "untrained").mkdir()
    with working_in(replace(current(), precision="auto")):
        build(settings.shortened(1e-6)).fit(0, untrained)
        build(settings).fit(0, tmp_path)
        weak, middling, strong = (own_colour(tmp_path, strength) for strength in (0.25, 0.75, 1))
        assert weak < middling <= strong and weak < 0.2
        assert own_colour(untrained, 1) + 0.3 < strong
