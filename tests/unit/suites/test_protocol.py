"""The long-tail cut, the pool's size, the draw of batches and the metrics."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from benchmarks.datasets.aviary import draw_split
from benchmarks.stages.metrics import Predictions, score
from benchmarks.suites.longtail import LongTail, tail_counts
from benchmarks.suites.settings import LongTailSettings, PoolSettings
from methods.data.images import Category
from methods.data.mixture import Mixture, epoch_batch
from methods.text.prompts import maybe_meta_class
from tests.helpers.images import pool_image


@pytest.mark.parametrize(
    ("images", "classes", "totals", "limits", "groups"),
    [
        (5994, 200, [1242, 1427, 2238], (20, 5), [16, 61, 123]),
        (4070, 102, [847, 976, 1532], (30, 10), [6, 25, 71]),
    ],
)
def test_tails_have_the_sizes_of_diff_mixs_cub_and_flowers(images, classes, totals, limits, groups):
    assert [sum(tail_counts(images, classes, factor)) for factor in (0.01, 0.02, 0.1)] == totals
    rule = LongTailSettings(imbalance=0.01, head_above=limits[0], tail_below=limits[1])
    found = Counter(rule.groups(tail_counts(images, classes, 0.01)))
    assert [found["head"], found["mid"], found["tail"]] == groups


def test_the_seed_picks_the_rare_classes_and_never_the_sizes():
    train = draw_split("train", 20)
    first, again, other = (
        LongTail().split(train, LongTailSettings(imbalance=0.1), seed) for seed in (0, 0, 1)
    )
    assert first == again
    assert first.counts != other.counts and sorted(first.counts) == sorted(other.counts)
    assert len(set(first.pictures)) == len(first)


def test_a_class_gets_k_images_for_each_real_one_or_the_floor():
    assert [PoolSettings().count(real) for real in (0, 1, 50, 51)] == [0, 250, 250, 255]
    assert PoolSettings(multiplier=0.1, floor=1).count(30) == 3


@given(st.integers(1, 40), st.integers(1, 50), st.integers(0, 9))
def test_every_pass_shows_each_image_once(count, size, seed):
    drawn = [index for step in range(count) for index in epoch_batch(count, size, seed, step)]
    for start in range(0, len(drawn), count):
        assert sorted(drawn[start : start + count]) == list(range(count))


def test_a_pool_replaces_a_share_p_of_the_same_real_batches(birds):
    pool = [pool_image(1), pool_image(2, kept=False), pool_image(3)]
    plain = np.array(Mixture(birds).batch(4000, 0, 5))
    data = Mixture(birds, pool, 0.2)
    mixed = np.array(data.batch(4000, 0, 5))
    synthetic = mixed >= len(birds)
    assert synthetic.mean() == pytest.approx(0.2, abs=0.02)
    assert (mixed[~synthetic] == plain[~synthetic]).all()
    assert set(data.labels(mixed[synthetic].tolist()).argmax(1).tolist()) == {1, 3}


def test_a_soft_label_is_shared_between_target_and_source(birds):
    (label,) = Mixture(birds, [pool_image(2, weight=0.75)], 0.5).labels([len(birds)])
    assert label[:3].tolist() == [0.25, 0, 0.75] and label.sum() == 1


@given(st.integers(0, 2**32))
def test_metrics_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    labels = np.concatenate([np.arange(9), rng.geometric(0.3, 80).clip(max=8)])
    logits = rng.normal(size=(len(labels), 9)) + 1.5 * np.eye(9)[labels]
    guesses = logits.argmax(1)
    ours = score(
        Predictions.of_logits(logits, labels, ["head"] * 2 + ["mid"] * 3 + ["tail"] * 4)
    ).metrics
    recalls = reference.recall_score(labels, guesses, average=None)
    theirs = {
        "top1": reference.accuracy_score(labels, guesses),
        "top5": reference.top_k_accuracy_score(labels, logits, k=5),
        "balanced": reference.balanced_accuracy_score(labels, guesses),
        "head": recalls[:2].mean(),
        "mid": recalls[2:5].mean(),
        "tail": recalls[5:].mean(),
    }
    assert ours == pytest.approx({name: 100 * value for name, value in theirs.items()})


def test_what_is_undefined_is_null_and_not_zero():
    scores = score(Predictions.of_logits(np.eye(3)[:2], [0, 1], ["head", "head", "tail"]))
    assert scores.per_class == [100, 100, None]
    assert [name for name, value in scores.metrics.items() if value is None] == [
        *("top5", "mid", "tail")
    ]


def test_logits_that_are_not_numbers_give_no_score():
    with pytest.raises(FloatingPointError):
        Predictions.of_logits(np.array([[np.nan, 0]]), [0], ["head", "tail"])


@pytest.mark.parametrize(
    ("name", "text", "swapped"),
    [
        ("rose", "a Rose beside a primrose", r"a th\ing beside a primrose"),
        ("F/A-18 (C)", "an F/A-18 (C) lands", r"a th\ing lands"),
    ],
)
def test_the_meta_class_replaces_whole_names_literally(name, text, swapped):
    category, rng = Category(name, r"th\ing"), np.random.default_rng(0)
    assert maybe_meta_class(text, category, 1, rng) == swapped
    assert maybe_meta_class(text, category, 0, rng) == text
