"""Methods in users' files and packages, and pools from other tools."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from rich.console import Console

from benchmarks.reporting.records import read_record
from benchmarks.stages.classifier import mixture
from methods import registry
from methods.data.pools import read_pool
from methods.errors import InputError
from methods.loading import installed
from tests.helpers.commands import command
from tests.helpers.edits import forget_code
from tests.helpers.images import blobs, save
from tests.helpers.plans import GHOST, GUIDE, planned

pytestmark = pytest.mark.usefixtures("own_registry")


def test_the_guides_example_runs_on_ray(tmp_path):
    assert GHOST.count("\n") < 40
    (tmp_path / "ghost.py").write_text(GHOST)
    line = re.search(r"python (-m benchmarks .*ghost.*)", GUIDE)[1].split()
    line = [sys.executable, *line, "--profile=smoke", "--seeds=0"]
    result = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert (result.returncode, result.stderr) == (0, "")
    (record,) = map(read_record, (tmp_path / "runs/records").glob("*ghost*"))
    assert record.settings["ghost"]["strength"] == 0.4 and sum(record.classes["kept"]) == 60


def test_an_edit_runs_that_method_again_and_no_other(tmp_path):
    (tmp_path / "ghost.py").write_text("import ghost_parts\n" + GHOST)

    def stages(helper):
        (tmp_path / "ghost_parts.py").write_text(helper)
        forget_code()
        run = planned(tmp_path, ["vanilla", "copies", f"{tmp_path}/ghost.py:Ghost"])
        return {trial.method.name: trial.result for trial in run.trials}

    first, comment, edited = stages("A = 1"), stages("A = 1  # why"), stages("A = 2")
    assert first == comment and [name for name in first if first[name] != edited[name]] == ["ghost"]
    with pytest.raises(RuntimeError, match="edited after the run began"):
        first["ghost"].run_here()


def test_an_installed_packages_rebalancer(tmp_path, monkeypatch):
    (tmp_path / "parcel_heads.py").write_text(
        "from methods.contracts import Rebalancer\n"
        "class Same(Rebalancer):\n    def fit(self, head, *rest): return head\n"
    )
    (info := tmp_path / "parcel-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: parcel\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[sca_bench.methods]\nas-it-was = parcel_heads:Same\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(registry, "installed", installed.__wrapped__)
    with pytest.raises(InputError, match="after --rebalance"):
        registry.method("as-it-was")
    trials = planned(tmp_path, ["vanilla"], suite="fewshot", rebalancers=["As_It_Was"]).trials
    assert len({(trial.result.run_here() / "scores.json").read_text() for trial in trials}) == 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("import Image,", "import Nothing,", "cannot be loaded.*Nothing"),
        ("def render", "def draw", "lacks render"),
        ("Synthesizer[GhostSettings]", "", "is no method"),
        ("size: int = 128", "size: int", "'size' needs a default"),
        ("(SynthesizerSettings)", "", "must derive from"),
        ("class Ghost(", "class Other(", "cannot be loaded"),
    ],
)
def test_a_faulty_plug_in_is_refused_with_the_cause(old, new, message, tmp_path):
    (tmp_path / "ghost.py").write_text(GHOST.replace(old, new))
    with pytest.raises(InputError, match=message):
        registry.method(f"{tmp_path}/ghost.py:Ghost")


@pytest.mark.parametrize(
    ("old", "new"),
    [("return made", "return made[::-1]"), ("self.settings.strength)))", "0.5), 1.5))")],
)
def test_wrong_labels_stop_the_stage(old, new, tmp_path):
    (tmp_path / "ghost.py").write_text(GHOST.replace(old, new))
    with pytest.raises(ValueError, match="Ghost"):
        planned(tmp_path, [f"{tmp_path}/ghost.py:Ghost"]).trials[0].pool.run_here()


@pytest.fixture
def data(tmp_path):
    for number in range(16):
        split, name = ("train", "test")[number >= 12], ("001.Sooty_Albatross", "F_A-18")[number % 2]
        save(blobs(number), tmp_path / "set" / split / name / f"{number}.png")
    return tmp_path / "set"


def pool_of(data, folder, *settings, suite="longtail"):
    run = planned(data.parent, [f"pool:{folder}"], *settings, suite=suite, dataset=data)
    (trial,) = run.trials
    trial.result.run_here()
    return trial, read_pool(trial.pool.folder)


def test_class_folders_are_matched_by_name_and_capped_by_the_policy(data, tmp_path):
    for number in range(7):
        save(
            blobs(20 + number),
            tmp_path / "made/0" / ("fa 18", "sooty albatross")[number < 5] / f"{number}.jpg",
        )
    folder = tmp_path / "made/{seed}"
    trial, pool = pool_of(data, folder)
    assert trial.method.name == "pool:made/{seed}"
    assert [(image.request.target, image.request.source) for image in pool] == [(0, -1)] * 2 + [
        (1, -1)
    ] * 2
    assert len(pool_of(data, folder, "pool.policy=authors")[1]) == 7
    shutil.copy(data / "test/F_A-18/13.png", tmp_path / "made/0/fa 18")
    with pytest.raises(InputError, match="is the test image"):
        pool_of(data, folder)
    save(blobs(40), tmp_path / "made/0/penguin/1.png")
    with pytest.raises(InputError, match="'penguin' is no class"):
        pool_of(data, folder)


def test_the_plan_counts_a_pools_images_and_their_features(data, tmp_path):
    for number in range(3):
        save(blobs(20 + number), tmp_path / f"made/F_A-18/{number}.png")
    settings = ("pool.floor=5", "backbones.mini-clip.views=2")
    run = planned(tmp_path, [f"pool:{tmp_path}/made"], *settings, suite="fewshot", dataset=data)
    run.console = Console(record=True, width=200)
    run.show_plan()
    assert "pool:made: 3 images." in run.console.export_text()
    views = [stage for stage in run.targets.lineage if stage.kind == "encode-views"]
    assert sorted(use.passes for stage in views for use in stage.spec.compute_costs()) == [
        2 * 3,
        2 * 12,
    ]


@pytest.mark.parametrize(
    ("field", "passes", "caveat"),
    [
        ("training: Recipe = Recipe(min_steps=10, batch_size=4)", [3 * 10 * 4], "is guessed"),
        ("steps: int = 10", [], "Not counted: Ghost's training"),
    ],
)
def test_a_dry_run_counts_a_plug_ins_training_or_says_that_it_cannot(
    field, passes, caveat, tmp_path
):
    code = GHOST.replace("import Share,", "import Recipe, Share,")
    code = code.replace("    size: int", f"    {field}\n    size: int")
    trains = "    uses_generator = True\n    def fit(self, seed, folder): ...\n"
    (tmp_path / "ghost.py").write_text(code + trains)
    run = planned(tmp_path, [f"{tmp_path}/ghost.py:Ghost"])
    (fit,) = (stage for stage in run.targets.lineage if stage.kind == "fit")
    assert [use.passes for use in fit.spec.compute_costs()] == passes
    run.preflight.console = Console(record=True, width=200)
    run.preflight.show_estimate()
    assert caveat in run.preflight.console.export_text()


def test_diff_mixs_meta_csv_gives_soft_labels(data, tmp_path):
    save(blobs(20), tmp_path / "made/data/a/b-000001-0.7.png")
    (tmp_path / "made/meta.csv").write_text(
        "Path,First Directory,Second Directory,Number,Strength\n"
        "a/b-000001-0.7.png,Sooty Albatross,F/A-18,1,0.7\n"
    )
    trial, _ = pool_of(data, tmp_path / "made")
    labels = mixture(trial.train, trial.pool).labels([len(trial.train)])
    assert labels[0].tolist() == pytest.approx([0.248241, 0.751759], abs=1e-6)


def test_a_manifests_sources_must_be_in_the_seeds_split(data, tmp_path):
    table = tmp_path / "split.csv"
    options = ["--suite=fewshot", "--set=fewshot.shots=1", "--save-split", table]
    assert command(tmp_path, "data", data, *options)[0] == 0
    allowed = Path(table.read_text().splitlines()[2].split(",")[0])
    other = next(path for path in allowed.parent.iterdir() if path != allowed)
    save(blobs(20), tmp_path / "made/a.png")

    def pool_from(source):
        row = {"file_name": "a.png", "label": "F_A-18", "prompt": "a jet", "source": source}
        (tmp_path / "made/metadata.jsonl").write_text(json.dumps(row))
        return pool_of(data, tmp_path / "made", "fewshot.shots=1", suite="fewshot")

    trial, (image,) = pool_from(str(allowed.relative_to(data)))
    assert trial.train.pictures[image.request.source].path == allowed
    for source in (other.relative_to(data), "test/F_A-18/13.png"):
        with pytest.raises(InputError, match="not among the seed's training images"):
            pool_from(str(source))
