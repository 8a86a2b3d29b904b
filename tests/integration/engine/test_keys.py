"""What is part of a stage's key, and what is not."""

import shutil
import sys

import pytest

from benchmarks.engine import code, source
from benchmarks.engine.models import SHIPPED
from benchmarks.reporting.recording import make_record
from methods import registry
from methods.errors import InputError
from tests.helpers.edits import forget_code, replace_in
from tests.helpers.plans import GHOST, planned

pytestmark = pytest.mark.usefixtures("own_registry")
HELPER = """
import math
from math import floor as whole

RATE, OTHER = 1, 2
UNUSED = 3

def rate(value):
    if value < 0:
        raise ValueError(f"{value} is negative")
    return whole(RATE * value)

class Method:
    def fit(self):
        return rate(4)

    def render(self):
        return math.pi
"""
STAGE = "def run():\n    from . import helper\n    return helper.Method().fit()\n"


@pytest.fixture
def parcel(tmp_path, monkeypatch):
    """A package that counts as ours."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(source, "OUR_PACKAGES", (*source.OUR_PACKAGES, "parcel"))
    (package := tmp_path / "parcel").mkdir()
    for name, text in {"__init__": "", "helper": HELPER, "stage": STAGE}.items():
        (package / f"{name}.py").write_text(text)
    forget_code()
    yield package
    forget_code()


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("is negative", "is below zero", False),
        ("def rate(value):", 'def rate(value):  # why\n    """Words."""', False),
        ("UNUSED = 3", "UNUSED = 4\ndef more(): return 1", False),
        ("math.pi", "math.e", False),
        ("= 1, 2", "= 5, 2", True),
        ("value < 0", "value < 1", True),
        ("ValueError", "KeyError", True),
        ("rate(4)", "rate(5)", True),
        ("rate(4)", "self.render()", True),
        ("import floor", "import ceil", True),
        ("UNUSED = 3", "math.pi = 3", True),
        ("import math", "import math, random", True),
    ],
)
def test_only_code_that_a_stage_can_run_counts(old, new, counts, parcel):
    before = code.code_of("parcel.stage:run")
    replace_in(parcel / "helper.py", old, new)
    assert (code.code_of("parcel.stage:run").digest != before.digest) == counts
    assert "parcel" not in sys.modules


def test_code_can_move_to_other_files(parcel):
    before = code.code_of("parcel.stage:run")
    start, rest = HELPER.split("class Method")
    (parcel / "rates.py").write_text(start.replace("import math\n", ""))
    (parcel / "helper.py").write_text(f"import math\nfrom .rates import rate\nclass Method{rest}")
    (parcel / "stage.py").rename(parcel / "moved.py")
    forget_code()
    assert code.code_of("parcel.moved:run").digest == before.digest


@pytest.mark.parametrize(
    ("stage", "part", "counts"),
    [
        ("fit", "sca.adapter_training:AdapterTraining", True),
        ("fit", "sca.synthesizer:Sca.render", False),
        ("fit", "sca.filter:keep_best", False),
        ("render", "sca.synthesizer:Sca.score", True),
        ("render", "sca.filter:keep_best", False),
        ("select", "sca.filter:keep_best", True),
        ("train", "methods.settings:Recipe", True),
        ("train", "benchmarks.miniature.drawing:Bird", True),
    ],
)
def test_each_of_scas_stages_has_the_code_that_it_runs(stage, part, counts, tmp_path):
    stages = {own.kind: own for own in planned(tmp_path, ["sca"]).targets.lineage}
    assert (part in stages[stage].job.code.parts) == counts
    modules = {name.partition(":")[0] for name in stages[stage].job.code.parts}
    # So an edit to scheduling or to a cost leaves every output as good as it was.
    assert {name for name in modules if ".engine." in name} == {"benchmarks.engine.spec"}
    assert not any("cost" in name for name in stages[stage].job.code.parts)


def keys(run):
    return {stage.kind: stage.key for stage in run.targets.lineage}


@pytest.fixture
def upgrade(monkeypatch):
    def upgrade(*names):
        real = code.version
        monkeypatch.setattr(code, "version", lambda name: "99" if name in names else real(name))
        code.library_versions.cache_clear()
        forget_code()

    yield upgrade
    code.library_versions.cache_clear()
    forget_code()


def test_a_library_that_only_rounds_is_in_no_key_and_the_record_says_what_ran(upgrade, tmp_path):
    before, pillow = planned(tmp_path, ["copies"]), code.library_versions()["pillow"]
    before.targets.run_here()
    upgrade(*code.LIBRARIES)
    after = planned(tmp_path, ["copies"])
    assert keys(after) == keys(before)
    assert make_record(after.trials[0], after.plan).provenance["libraries"]["pillow"] == pillow


@pytest.mark.parametrize(
    ("library", "measure"), [("dreamsim", "dreamsim"), ("vendi-score", "vendi")]
)
def test_a_metrics_library_is_in_its_key_alone(library, measure, upgrade, tmp_path):
    (tmp_path / "weights").mkdir()
    (tmp_path / "weights/ready").touch()
    arguments = (tmp_path, ["copies"], f"quality.dreamsim={tmp_path}/weights")
    before = keys(planned(*arguments, suite="quality"))
    upgrade(library, library.replace("-", "_"))
    after = keys(planned(*arguments, suite="quality"))
    assert {kind for kind in before if before[kind] != after[kind]} == {measure, "gather"}


def test_prompts_are_not_bought_again_for_what_cannot_change_them(tmp_path):
    def prompts(*settings):
        endpoint = 'prompts.endpoint={api="openai", model="a"}'
        return keys(planned(tmp_path, ["sca"], endpoint, *settings))["write"]

    usual = prompts("precision=float32")
    assert prompts("precision=bfloat16", "prompts.endpoint={timeout=9, concurrency=1}") == usual
    assert prompts("precision=float32", "prompts.endpoint.model=b") != usual


WITH_PATH = "from pathlib import Path\n" + GHOST.replace(
    "    size: int", "    tables: dict[str, Path] = {}\n    size: int"
)


@pytest.mark.parametrize("named", ["data/table.txt", "data"])
def test_a_plug_ins_files_count_by_their_content_and_not_their_place(named, tmp_path, monkeypatch):
    (first := tmp_path / "first" / "data").mkdir(parents=True)
    (first / "table.txt").write_text("one")
    (first.parent / "ghost.py").write_text(WITH_PATH)
    built_in = dict(registry._entries)

    def plan(home):
        monkeypatch.setattr(registry, "_entries", dict(built_in))
        return planned(tmp_path, [f"{home}/ghost.py:Ghost"], f"ghost.tables.a={home / named}")

    before = keys(plan(first.parent))
    moved = first.parent.rename(tmp_path / "second")
    run = plan(moved)
    assert keys(run) == before
    (moved / "data/table.txt").write_text("another")
    assert keys(plan(moved))["fit"] != before["fit"]
    if named != "data":
        with pytest.raises(RuntimeError, match=r"table\.txt was edited"):
            run.targets.run_here()


def test_a_folder_that_holds_the_cache_is_no_input(tmp_path):
    (tmp_path / "ghost.py").write_text(WITH_PATH)
    with pytest.raises(InputError, match="holds the cache"):
        planned(tmp_path, [f"{tmp_path}/ghost.py:Ghost"], f"ghost.tables.a={tmp_path}")


def test_a_plug_in_with_the_name_of_one_of_our_packages_is_watched(tmp_path):
    (file := tmp_path / "sca.py").write_text(GHOST)
    before = code.code_of(f"{file}:Ghost").plug_ins
    replace_in(file, "size / 8", "size / 4")
    assert code.code_of(f"{file}:Ghost").plug_ins != before


def test_a_models_place_and_papers_do_not_count(tmp_path):
    folder = shutil.copytree(SHIPPED / "miniature-sdxl", tmp_path / "model")
    for name in ("README.md", "LICENSE.txt", "eval_results.json"):
        (folder / name).write_text("{}")
    moved = planned(tmp_path, ["sca"], f"generator.model={folder}")
    assert keys(moved) == keys(planned(tmp_path, ["sca"]))
