"""Costly outputs of other code are neither served nor redone unasked."""

import os
import shutil
import subprocess
import sys
from importlib import import_module

import pytest
from rich.console import Console

from benchmarks.api.preflight import Preflight
from benchmarks.engine import reuse, source
from benchmarks.engine.graph import Graph, Targets
from benchmarks.engine.machine import Machine
from benchmarks.engine.reuse import Choices
from benchmarks.engine.spec import Output, StageSpec
from benchmarks.reporting.records import read_records
from methods.errors import InputError
from methods.settings import GeneratorSettings
from tests.helpers.edits import forget_code, replace_in
from tests.helpers.manual import ROOT

STAGES = """
from methods.workspace import current

def prepare(out, spec):
    (out / "text").write_text("a")

def fit(out, spec):
    checkpoint = current().checkpoints / "weights.pt"
    if not checkpoint.exists():
        checkpoint.write_text((spec.after.folder / "text").read_text() + "b")
        if (out.parents[2] / "stop").exists():
            raise KeyboardInterrupt
    (out / "text").write_text(checkpoint.read_text())

def score(out, spec):
    (out / "text").write_text((spec.after.folder / "text").read_text() + "c")
"""


@pytest.fixture
def file(tmp_path, monkeypatch):
    """Stages that count as ours. `fit` is costly, since it has a model."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(source, "OUR_PACKAGES", (*source.OUR_PACKAGES, "chain"))
    (file := tmp_path / "chain.py").write_text(STAGES)
    forget_code()
    yield file
    forget_code()


class Prepare(StageSpec):
    function = "chain:prepare"


class Fit(StageSpec):
    function, is_generative = "chain:fit", True

    after: Output
    generator: GeneratorSettings


class Score(StageSpec):
    function = "chain:score"

    after: Output


def run(file, **choices):
    sys.modules.pop("chain", None)
    import_module("chain")
    machine = Machine.detect("float32", 1)
    graph = Graph(file.with_name("cache"), machine, choices=Choices(**choices))
    generator = GeneratorSettings(model="miniature-sdxl", size=32)
    fit = graph.add(Fit(after=graph.add(Prepare(), "A"), generator=generator), "A")
    last = graph.add(Score(after=fit), "A")
    Preflight(None, graph, Targets([last]), Console(quiet=True)).get_ready()
    return (last.run_here() / "text").read_text()


def test_a_cheap_stage_just_runs_again(file):
    assert run(file) == "abc"
    replace_in(file, '"c"', '"C"')
    assert run(file) == "abC"


def test_any_stage_that_took_long_is_costly(file, monkeypatch):
    run(file)
    replace_in(file, '"c"', '"C"')
    monkeypatch.setattr(reuse, "COSTLY_SECONDS", 0)
    with pytest.raises(InputError, match="--reuse score"):
        run(file)


@pytest.mark.parametrize(("letter", "kind"), [("b", "fit"), ("a", "prepare")])
def test_the_user_chooses_for_a_costly_output_and_for_what_it_stands_on(letter, kind, file):
    run(file)
    replace_in(file, f'"{letter}"', '"X"')
    with pytest.raises(InputError, match=rf"Changed since: chain:{kind}\.(?s:.*)--redo {kind}\."):
        run(file)
    assert run(file, reuse=[kind]) == run(file) == "abc"
    assert run(file, redo=["all"]) == run(file) == "abc".replace(letter, "X")
    replace_in(file, '"X"', f'"{letter}"')
    assert run(file) == "abc"
    assert len(list(file.parent.glob("cache/fit/*/text"))) == 2


def test_a_choice_holds_only_until_the_next_edit(file):
    run(file)
    replace_in(file, '"b"', '"X"')
    run(file, reuse=["all"])
    replace_in(file, '"X"', '"Y"')
    with pytest.raises(InputError, match="--reuse fit"):
        run(file)


def test_a_named_kind_goes_before_all_and_a_wrong_one_is_refused(file):
    run(file)
    replace_in(file, '"a"', '"A"')
    replace_in(file, '"b"', '"B"')
    with pytest.raises(InputError, match="Did you mean 'fit'"):
        run(file, reuse=["all"], redo=["fti"])
    with pytest.raises(InputError, match="both"):
        run(file, reuse=["fit"], redo=["FIT"])
    assert run(file, reuse=["all"], redo=["FIT"]) == "aBc"


@pytest.mark.parametrize(("choice", "text"), [("reuse", "abc"), ("redo", "aBc")])
def test_a_checkpoint_of_other_code_is_asked_about_too(choice, text, file):
    (stop := file.with_name("stop")).touch()
    with pytest.raises(KeyboardInterrupt):
        run(file)
    stop.unlink()
    replace_in(file, '"b"', '"B"')
    with pytest.raises(InputError, match="1 unfinished"):
        run(file)
    assert run(file, **{choice: ["fit"]}) == text
    (summary,) = file.parent.glob("cache/fit/*/stage.json")
    assert ("checkpoint of other code" in summary.read_text()) == (choice == "reuse")


def test_new_code_never_fills_the_folder_of_the_old(file):
    run(file)
    (output,) = file.parent.glob("cache/fit/*/text")
    output.write_text("damaged")
    shutil.rmtree(file.with_name("cache") / "score")
    replace_in(file, '"b"', '"B"')
    with pytest.raises(RuntimeError, match="damaged or gone"):
        run(file, reuse=["fit"])
    assert run(file) == "aBc" and not output.exists()


def test_someone_who_edits_sca(tmp_path):
    for name in source.OUR_PACKAGES:
        shutil.copytree(ROOT / name, tmp_path / name)

    def command(*more):
        line = [sys.executable, "-m", "benchmarks", "run", "--suite=longtail", "--methods=sca"]
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
        line += ["--profile=smoke", "--seeds=0", "--set=add_copies=false", "--in-process", *more]
        return subprocess.run(line, cwd=tmp_path, env=environment, capture_output=True, text=True)

    assert command().returncode == 0
    replace_in(tmp_path / "sca/synthesizer.py", "ignores its concepts", "does not heed concepts")
    assert " 0 of " in command().stdout
    replace_in(tmp_path / "sca/synthesizer.py", '"adapter weights"', '"other weights"')
    stopped = command()
    assert stopped.returncode == 2 and "sca.synthesizer:Sca.fit" in stopped.stderr
    reused = command("--reuse", "all")
    assert reused.returncode == 0 and " 0 of " in reused.stdout
    old, new = (r for r in read_records(tmp_path / "runs") if r.method == "sca")
    assert new.provenance["reused"]["fit"] == ["sca.synthesizer:Sca.fit"]
    assert new.metrics == old.metrics and "reused" not in old.provenance
    assert "reuses outputs of earlier code" in reused.stdout
