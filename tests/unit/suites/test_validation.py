"""Validation images and the `more-real` control stay apart from training and from the test."""

import shutil
from collections import Counter

import pytest

from benchmarks.datasets.catalogue import DATASETS
from benchmarks.reporting.experiments import experiments
from benchmarks.reporting.suite_tables import suite_tables
from benchmarks.reporting.verdict import answers, verdicts
from benchmarks.suites.registry import SUITES
from benchmarks.suites.run_spec import RunSpec
from methods.errors import InputError
from tests.helpers.images import blobs, save
from tests.helpers.made_up import seeds
from tests.helpers.plans import planned, recorded


def identities(images):
    return {picture.identity for picture in images.pictures}


def read_by(trial):
    """Every image that any of its stages is given."""
    given = (own for stage in trial.result.lineage() for own in vars(stage.spec).values())
    return set().union(*(identities(own) for own in given if hasattr(own, "pictures")))


@pytest.fixture
def data(tmp_path):
    for number in range(46):
        split = "train" if number < 30 else "val" if number < 38 else "test"
        save(blobs(number), tmp_path / "set" / split / "ab"[number % 2] / f"{number}.png")
    return tmp_path / "set"


@pytest.mark.parametrize("suite", SUITES)
def test_every_suite_scores_on_the_aviarys_own_validation_birds(suite, tmp_path):
    run = planned(tmp_path, ["sca", "more-real"], "score_on=validation", suite=suite)
    dataset, scored = run.plan.dataset, identities(run.plan.seeds[0].test.images)
    test = identities(dataset.test) | identities(dataset.shifted.images)
    assert scored.isdisjoint(test | identities(dataset.train))
    assert all(read_by(trial).isdisjoint(test) for trial in run.trials)
    adopted = (s.spec.images for s in run.targets.lineage if s.kind == "adopt")
    assert scored.isdisjoint(set().union(*map(identities, adopted)))
    assert bool(run.plan.seeds[0].test.groups) == (suite == "ood")


@pytest.mark.parametrize(
    ("removed", "suite", "trained", "scored", "source"),
    [
        ("", "conventional", 30, 8, "own"),
        ("val", "fewshot", 20, 10, "leaves out"),
        ("val", "conventional", 24, 6, "20%"),
        ("test", "conventional", 24, 6, "20%"),  # `val/` is then the test.
    ],
)
def test_where_validation_photos_come_from(removed, suite, trained, scored, source, data, tmp_path):
    if removed:
        shutil.rmtree(data / removed)
    settings = ("score_on=validation", "test_images_per_class=none")
    run = planned(tmp_path, ["vanilla"], *settings, suite=suite, dataset=data)
    (trial,), images = run.trials, run.plan.seeds[0].test.images
    assert (len(trial.train), len(images)) == (trained, scored) and source in run.plan.seeds[
        0
    ].validation.source
    assert identities(images).isdisjoint(identities(trial.train))
    assert read_by(trial).isdisjoint(identities(run.plan.dataset.test))
    assert recorded(run)[0].headline == "balanced"


def test_a_validation_photo_that_is_also_tested_or_trained_on_is_not_scored(data, tmp_path):
    shutil.copy(data / "test/a/38.png", data / "val/a")
    blobs(0).resize((120, 80)).save(data / "val/a/again.jpg", quality=95)
    settings = ("score_on=validation", "test_images_per_class=none")
    assert (
        len(planned(tmp_path, ["vanilla"], *settings, dataset=data).plan.seeds[0].test.images) == 8
    )


def test_more_real_has_the_size_of_any_pool_and_only_photos_left_out(data, tmp_path):
    for number in range(21, 30, 2):  # Class b keeps ten photos, and so has none to spare.
        (data / f"train/b/{number}.png").unlink()
    run = planned(tmp_path, ["copies", "more-real"], "pool.floor=8", suite="fewshot", dataset=data)
    (pool,) = (s.spec.images for s in run.targets.lineage if s.kind == "adopt")
    split, whole = identities(run.trials[0].train), identities(run.plan.dataset.train)
    new, repeated = (pool.subset(members) for members in pool.members)
    assert identities(new) == whole - split and identities(repeated) <= split
    assert sorted(Counter(p.identity for p in new.pictures).values()) == [1, 1, 2, 2, 2]
    copies, more = recorded(run)
    assert copies.classes["kept"] == more.classes["kept"] == [8, 8]


@pytest.mark.parametrize(
    ("suite", "settings", "message"),
    [("conventional", [], "leaves some"), ("fewshot", ["score_on=held-out"], "scores on them")],
)
def test_more_real_is_refused_where_it_has_no_photos(suite, settings, message, data, tmp_path):
    with pytest.raises(InputError, match=message):
        planned(tmp_path, ["more-real"], *settings, suite=suite, dataset=data)


@pytest.mark.parametrize(("ceiling", "shares"), [(90, ["-100%", "100%", "75%"]), (70, ["n/a"] * 3)])
def test_the_share_of_the_gap_and_a_ceiling_that_is_never_ranked(ceiling, shares):
    scores = {"vanilla": 50, "copies": 70, "more-real": ceiling, "sca": 85}
    records = [r for name, top1 in scores.items() for r in seeds(name, [top1 - 1, top1 + 1])]
    (experiment,) = experiments(records)
    table = suite_tables(experiment)[-1]
    assert [line[table.header.index("Gap closed")] for line in table.lines] == shares
    assert "SCA is best" in next(answers(experiment))
    (verdict,) = verdicts(experiment)
    assert "35.0 points above Vanilla" in verdict and "15.0 points above Copies" in verdict
    assert "More real" not in verdict and ". " not in verdict


@pytest.mark.parametrize(
    ("profile", "method", "joins"),
    [
        ("mini", "sca", True),
        ("gpu", "sca", True),
        ("paper", "sca", False),
        ("mini", "mixup", False),
    ],
)
def test_copies_joins_a_synthesizer_except_in_paper(profile, method, joins):
    setup = RunSpec.check(methods=[method], dataset=DATASETS["aviary"], profile=profile, seeds=[0])
    assert ("copies" in [entry.name for entry in setup.with_copies().methods]) == joins
