"""`tune`: equal budgets, validation data only, and a file that gives what was scored."""

import re
import shutil
import subprocess
import sys
import tomllib
from itertools import islice

import pytest

from benchmarks.api.search import best_of, plan_tries, tuned_settings
from benchmarks.engine.local_ray import prepare_ray
from benchmarks.reporting.records import read_records
from benchmarks.reporting.tracking import ENVIRONMENT, tracking_uri
from benchmarks.suites.search_space import Subject
from benchmarks.suites.tree import flatten, nested
from methods import registry
from methods.errors import InputError
from tests.helpers.commands import command
from tests.helpers.images import blobs, save
from tests.helpers.manual import ROOT
from tests.helpers.plans import GHOST, planned

pytestmark = pytest.mark.usefixtures("own_registry")
prepare_ray()
WITHOUT_SETTINGS = {"vanilla", "copies", "more-real", "pc-softmax"}


def candidates(config, name, count):
    return list(islice(Subject.of_method(registry.method(name), config).candidates(), count))


@pytest.mark.parametrize("profile", ["mini", "paper"])
@pytest.mark.parametrize("entry", registry.entries(), ids=lambda entry: entry.name)
def test_every_method_with_settings_has_valid_and_distinct_tries(entry, profile, configure):
    subject = Subject.of_method(entry, configure(profile=profile))
    tries = list(islice(subject.candidates(), 4))
    assert tries[0] == {} and len(tries) == (1 if entry.name in WITHOUT_SETTINGS else 4)
    settings = [configure(nested(entry.name, own), profile=profile).of(entry) for own in tries]
    assert len({own.model_dump_json() for own in settings}) == len(tries)
    budgets = [(key, value) for own in tries for key, value in flatten(own) if "steps" in key]
    assert all(dict(flatten(subject.start))[key] == value for key, value in budgets)


def test_a_larger_budget_repeats_a_smaller_one(configure):
    assert candidates(configure(), "sca", 9)[:4] == candidates(configure(), "sca", 4)


def test_a_users_space_takes_the_place_of_the_methods(configure):
    listed = configure("search.MixUp.alpha=[0.3, 0.7]", "mixup.alpha=0.3")
    assert candidates(listed, "mixup", 9) == [{}, {"alpha": 0.7}]
    times = configure("search.difffusion.learning_rate={times=[2]}", "da-fusion.learning_rate=0.1")
    assert candidates(times, "da-fusion", 9) == [{}, {"learning_rate": 0.2}]
    between = configure("search.mixup.alpha={low=0.01, high=100, log=true}")
    drawn = [own["alpha"] for own in candidates(between, "mixup", 201)[1:]]
    assert min(drawn) >= 0.01 and max(drawn) <= 100 and 70 < sum(own < 1 for own in drawn) < 130


@pytest.mark.parametrize("space", ["3", "[]", "{low=2, high=1}", "{times=['a']}"])
def test_a_wrong_space_is_refused(space, configure):
    with pytest.raises(InputError, match=r"search\.mixup\.alpha"):
        candidates(configure(f"search.mixup.alpha={space}"), "mixup", 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--methods=copies"], "nothing to tune"),
        (["--methods=mixup", "--set=search.mixpu.alpha=[1]"], "Did you mean 'mixup'"),
        (["--methods=mixup", "--set=search.mixup.alpah=[1]"], "Did you mean 'mixup.alpha'"),
        (["--methods=mixup", "--set=search.mixup.probability=[2]"], "less than or equal to 1"),
    ],
)
def test_bad_input_is_refused_before_any_work(arguments, message, tmp_path):
    code, output, errors, _ = command(tmp_path, "tune", "--suite=longtail", *arguments)
    assert (code, output) == (2, "") and message in errors[0]


def tries_of(run, name, count):
    subject = Subject.of_method(registry.method(name), run.spec.config)
    return plan_tries(subject, run.spec, run.plan.dataset, run.graph, count)


def test_a_candidate_that_cannot_run_costs_no_try(tmp_path):
    run = planned(tmp_path, ["da-fusion"], "search.da-fusion.strengths=[[0.01], [0.5], [0.75]]")
    tried = [own.plan.run.config.of(own.subject.entry) for own in tries_of(run, "da-fusion", 3)]
    assert sorted(own.strengths for own in tried[1:]) == [(0.5,), (0.75,)]


def test_the_file_gives_each_method_the_settings_that_it_was_scored_with(tmp_path, configure):
    spaces = ("search.diff-mix.gamma=[0.3]", "search.diff-aug.strengths=[[0.5]]")
    run = planned(
        tmp_path, ["diff-mix", "diff-aug"], "pool.floor=3", "score_on=validation", *spaces
    )
    searches = [tries_of(run, name, 2) for name in ("diff-mix", "diff-aug")]
    for tries, scores in zip(searches, ([1, 2], [2, 2]), strict=True):
        for own, score in zip(tries, scores, strict=True):
            own.score = score
    tuned = configure(tuned_settings(run.spec, searches))
    for best in map(best_of, searches):
        assert tuned.of(best.subject.entry) == best.plan.run.config.of(best.subject.entry)
    assert [getattr(tuned, name).gamma for name in ("diff-mix", "diff-aug")] == [0.3, 0.8]
    assert (tuned.pool.floor, tuned.score_on, tuned.search) == (3, "test", {})


@pytest.mark.slow
def test_the_whole_command_on_ray_and_then_with_other_test_photos(tmp_path, monkeypatch):
    for number in range(36):
        split = "test" if number >= 30 else "train"
        save(blobs(number), tmp_path / "set" / split / "abc"[number % 3] / f"{number}.png")
    space = '    search_space = {"strength": [0.1, 0.5, 0.9]}\n    size: int'
    (tmp_path / "ghost.py").write_text(GHOST.replace("    size: int", space))

    def call(*arguments):
        line = [sys.executable, "-m", "benchmarks", *arguments, "--suite=conventional"]
        line += ["--dataset=set", "--profile=smoke", "--methods=mixup,ghost.py:Ghost", "--seeds=7"]
        result = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, timeout=600)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    tune = ("tune", "--tries=3", "--classifier", "--rebalance=lws")
    call(*tune)
    text, records = (tmp_path / "runs/tuned.toml").read_text(), read_records(tmp_path / "runs")
    budgets = {name: own["tries"] for name, own in tomllib.loads(text)["tuned"].items()}
    assert budgets == dict.fromkeys(("mini-cnn", "mixup", "ghost", "lws"), 3)
    assert {record.score_on for record in records} == {"validation"}
    ghosts = [record for record in records if record.method == "ghost"]
    chosen = tomllib.loads(text).get("ghost", {"strength": 0.3})["strength"]
    scores = {r.settings["ghost"]["strength"]: r.metrics["balanced"] for r in ghosts}
    assert len(scores) == 3 and scores[chosen] == max(scores.values())

    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    from mlflow import MlflowClient

    logged = MlflowClient(tracking_uri(tmp_path / "runs")).search_runs(["1"])
    assert {run.data.params.get("settings.ghost.strength") for run in logged} == {
        None,
        *map(str, scores),
    }

    shutil.rmtree(tmp_path / "set/test")
    for number in range(50, 59):
        save(blobs(number), tmp_path / "set/test" / "abc"[number % 3] / f"{number}.png")
    call(*tune)
    assert (tmp_path / "runs/tuned.toml").read_text() == text
    assert len(read_records(tmp_path / "runs")) == len(records)

    output = call("run", "--config=runs/tuned.toml")
    assert output.count("tuned with 3 tries on validation data") == 2  # The recipe, and the two.
    assert "Copies" in output and output.splitlines()[-1].startswith("On mini-cnn, ")


def test_the_manuals_spaces_give_tries(tmp_path, configure):
    page = (ROOT / "docs/tuning.md").read_text("utf-8")
    code, table = (
        re.search(rf"```{kind}\n(.*?)```", page, re.DOTALL)[1] for kind in ("python", "toml")
    )
    exec(code, scope := {})
    settings = scope["MySettings"]
    subject = Subject(
        name="my",
        title="My",
        table="my",
        start=settings().model_dump(),
        space=settings.search_space,
    )
    assert len({settings(**own) for own in islice(subject.candidates(), 5)}) == 5
    (tmp_path / "search.toml").write_text(table)
    assert len(candidates(configure(file=tmp_path / "search.toml"), "sca", 5)) == 5
