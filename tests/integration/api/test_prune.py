"""`cache --prune` removes only what is provably ours, and by default nothing that is in use."""

import gc
import json
import os
import shutil

import pytest

from benchmarks.api import pruning
from benchmarks.engine.cache import add_results
from methods.errors import InputError
from tests.helpers.commands import command
from tests.helpers.plans import planned, recorded

HEX = "0123456789abcdef01234567"


def files(folder):
    return {path for path in folder.rglob("*") if path.is_file() and ".sca-bench" not in path.parts}


def add_users_files(folder):
    names = ["users/ann.txt", f"users/{HEX}01234567", f"fit/{HEX}/a.txt", f"fit/{HEX}.work/a.txt"]
    names += [f"a/{HEX}.draft/a.txt", f"a/{HEX}.gone/a.txt", f"b/{HEX}/.seal.json"]
    for path in (folder / name for name in names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
        os.utime(path.parent, (0, 0))
    return {folder / name for name in names}


def finished(folder, *settings):
    """Its outputs. The run must be gone afterwards, since it keeps pruning away."""
    run = planned(folder, ["copies"], *settings)
    add_results(run.graph.cache, run.out)
    recorded(run)
    outputs = {stage.folder for stage in run.targets.lineage}
    del run
    gc.collect()
    return outputs


def test_a_folder_of_the_users_is_no_cache(tmp_path):
    mine = add_users_files(tmp_path)
    code, _, errors, _ = command(tmp_path, "cache", ".", "--prune", "--older-than", "0")
    assert code == 2 and "holds no cache" in errors[0]
    assert set(tmp_path.rglob("*.*")) >= {path for path in mine if path.suffix}
    assert files(tmp_path) == mine


def test_the_users_files_in_a_cache_stay(tmp_path):
    outputs, mine = sorted(finished(tmp_path)), add_users_files(tmp_path / "cache")
    (outputs[0] / "notes.txt").write_text("mine")
    text = pruning.prune(tmp_path / "cache", 0, [], include_current=True)
    assert text.startswith(f"Removed {len(outputs) - 1} of {len(outputs) - 1} ")
    assert [folder for folder in outputs if folder.exists()] == outputs[:1]
    assert mine <= files(tmp_path)


def test_what_current_records_stand_on_is_spared_and_a_dry_run_removes_nothing(tmp_path):
    current, other = finished(tmp_path), finished(tmp_path, "pool.floor=3")
    (record,) = (p for p in tmp_path.glob("out/records/*") if '"floor":3' in p.read_text())
    record.unlink()
    before, going = files(tmp_path), len(other - current)
    code, text, *_ = command(tmp_path, "cache", "cache", "--prune", "--older-than=0", "--dry-run")
    assert (code, files(tmp_path)) == (0, before) and text.startswith(f"Would remove {going} of")
    assert pruning.prune(tmp_path / "cache", 0, []).startswith(f"Removed {going} of")
    assert {folder for folder in current | other if folder.exists()} == current


def test_a_cache_and_records_of_0_3_2_are_known_too(tmp_path):
    outputs = finished(tmp_path)
    shutil.rmtree(tmp_path / "cache/.sca-bench")
    (path,) = (tmp_path / "out/records").rename(tmp_path / "records").iterdir()
    record = json.loads(path.read_text())
    for name in ("outputs", "inputs", "code"):
        del record["provenance"][name]
    path.write_text(json.dumps(record))
    (tmp_path / "cache/digests.db").touch()
    assert pruning.prune(pruning.find_cache(tmp_path), 0, []).startswith(
        f"Removed 0 of {len(outputs)}"
    )


def test_a_record_that_cannot_be_read_stops_the_pruning(tmp_path):
    outputs = finished(tmp_path)
    next(tmp_path.glob("out/records/*")).write_text("{")
    with pytest.raises(InputError, match="is damaged"):
        pruning.prune(tmp_path / "cache", 0, [])
    assert all(folder.exists() for folder in outputs)
