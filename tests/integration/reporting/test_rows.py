"""Which trials share a cell: all that differ only in their seed, and no others."""

import shutil

import pytest

from benchmarks.reporting import recording
from benchmarks.reporting.experiments import experiments
from benchmarks.reporting.recording import UNRUN, make_record
from benchmarks.reporting.records import read_records
from benchmarks.suites.tree import flatten
from methods import registry
from methods.errors import InputError
from tests.helpers.images import blobs, save
from tests.helpers.plans import planned, recorded

pytestmark = pytest.mark.usefixtures("own_registry")


def unrun(run):
    return [make_record(trial, run.plan, UNRUN) for trial in run.trials]


def seeds_by_row(*runs):
    found = experiments([record for records in runs for record in records])
    return {row.title: row.seeds for experiment in found for row in experiment.rows}


@pytest.fixture
def data(tmp_path):
    for number in range(20):
        save(blobs(number), tmp_path / "set" / "ab"[number % 2] / f"{number}.png")
    return tmp_path / "set"


@pytest.mark.parametrize(
    ("suite", "settings"),
    [
        *((name, []) for name in ("conventional", "fewshot", "longtail", "ood", "sweep")),
        *((name, []) for name in ("vlm", "quality", "ablation")),
        ("longtail", ["score_on=held-out", "pool.shard_size=7", "tuning={min_steps=1}"]),
    ],
)
def test_every_method_has_one_row_for_all_its_seeds(suite, settings, tmp_path):
    unable = ("sca-sd15", "sca-dinov2", "ip-adapter", "diffusemix")
    kinds = ["synthesizer"]
    if suite in ("conventional", "fewshot", "longtail"):
        kinds += ["mixer", "learner"]
    names = [e.name for e in registry.entries(*kinds) if e.name not in (*unable, "zero-shot")]
    second = ["crt"] if suite == "longtail" else []
    run = planned(tmp_path, names, *settings, suite=suite, seeds="0,5", rebalancers=second)
    rows = seeds_by_row(unrun(run))
    assert len(rows) >= len(names) and set(rows.values()) == {(0, 5)}


def test_every_setting_that_moves_a_stage_moves_the_row(data, tmp_path):
    def plan(*settings):
        run = planned(tmp_path, ["sca"], *settings, dataset=data, rebalancers=["lws"])
        return run.trials[-1].result.key, unrun(run)[-1].provenance["inputs"], run.spec.config

    key, row, config = plan()
    others = {entry.name for entry in registry.entries()} - {"sca", "lws", "backbones"}
    moved = 0
    for name, value in flatten(config.model_dump(exclude=others | {"vlm", "quality"})):
        if isinstance(value, int | float) and "timm" not in name and "mini-clip" not in name:
            other = not value if isinstance(value, bool) else value * 2 or 1
            try:
                new_key, new_row, _ = plan((name, value / 2 if 0 < value < 1 else other))
            except InputError:
                continue
            moved += new_key != key
            assert new_key == key or new_row != row, name
    assert moved > 50


def test_an_input_that_no_record_states_still_parts_the_seeds(data, tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "describe", lambda settings, content: None)

    def row(*settings):
        return unrun(planned(tmp_path, ["sca"], *settings, dataset=data))[0].provenance["inputs"]

    assert len({row(), row("meta_class=car"), row("sca.filter.drop=0.3")}) == 3


def test_other_meta_classes_get_other_rows_but_for_vanilla(data, tmp_path):
    bird, car = (
        unrun(planned(tmp_path, ["vanilla", "sca"], f"meta_class={name}", dataset=data, seeds=seed))
        for name, seed in (("bird", "0"), ("car", "1"))
    )
    assert seeds_by_row(bird, car) == {
        "Vanilla": (0, 1),
        "SCA (meta_class = bird)": (0,),
        "SCA (meta_class = car)": (1,),
    }


def test_a_prompt_file_counts_by_its_content(tmp_path):
    def seed(number, name, text):
        (tmp_path / name).write_text(text)
        return unrun(planned(tmp_path, ["sca"], f"prompts.file={tmp_path / name}", seeds=number))

    first = seed("0", "a.txt", "a {class} at sea")
    assert seeds_by_row(first, seed("1", "b.txt", "a {class} at sea")) == {"SCA": (0, 1)}
    assert seeds_by_row(first, seed("1", "a.txt", "a {class} on ice")) == {"SCA": (1,)}


def test_edited_captions_part_the_seeds(data, tmp_path):
    def seed(number, text):
        (data / "metadata.jsonl").write_text(
            "".join(f'{{"file_name": "a/{n}.png", "text": "{text}"}}\n' for n in range(0, 20, 2))
        )
        return unrun(planned(tmp_path, ["sca"], dataset=data, seeds=number))

    assert seeds_by_row(seed("0", "a bird"), seed("1", "a car")) == {"SCA": (1,)}


@pytest.mark.parametrize("folder", ["made/0", "made/{seed}"])
def test_an_edited_pool_parts_the_seeds_and_one_more_seeds_folder_does_not(folder, data, tmp_path):
    def seed(number):
        save(blobs(50 + number), tmp_path / f"made/{number}/a/0.png")
        return unrun(
            planned(tmp_path, [f"pool:{tmp_path / folder}"], dataset=data, seeds=str(number))
        )

    first, second = seed(0), seed(1)
    assert list(seeds_by_row(first, second).values()) == [(0, 1)]
    save(blobs(60), tmp_path / "made/0/b/0.png")
    assert 0 not in next(iter(seeds_by_row(first, second, seed(1)).values()))


def test_a_result_that_comes_out_differently_is_a_new_record(tmp_path):
    (first,) = recorded(planned(tmp_path, ["vanilla"]))
    changes = {"metrics": {"top1": 1.5}, "provenance": first.provenance | {"output": "other"}}
    again = first.model_copy(update=changes)
    assert (
        again.save(tmp_path / "out").metrics
        == again.save(tmp_path / "out").metrics
        == {"top1": 1.5}
    )
    assert len(found := read_records(tmp_path / "out")) == 2 and first in found


def test_two_datasets_with_one_name_keep_their_own_tables(data, tmp_path):
    other = shutil.copytree(data, tmp_path / "elsewhere/set")
    save(blobs(70), other / "a/70.png")
    names = [
        recorded(planned(tmp_path, ["vanilla"], dataset=folder))[0].run_name
        for folder in (data, other, data, other)
    ]
    assert names[:2] == names[2:] and names[0] == "longtail-set-smoke" != names[1]
    labels = {own.label for own in experiments(read_records(tmp_path / "out"))}
    assert labels == {f"data = {data}", f"data = {other}"}
