"""MLflow at an address of the user's."""

import shutil
import socket
import subprocess
import sys
from urllib.parse import parse_qs

import pytest

from benchmarks.reporting.records import read_records
from benchmarks.reporting.tracking import (
    ENVIRONMENT,
    REMOTE,
    LiveLog,
    comparison_page,
    mirror,
    tracking_uri,
)
from tests.helpers.made_up import seeds

MIRROR = """
import pathlib, sys
from benchmarks.reporting.records import read_records
from benchmarks.reporting.tracking import mirror
out = pathlib.Path(sys.argv[1])
sys.exit(mirror(out, read_records(out)))
"""


def test_what_a_server_missed_is_logged_next_time_and_only_once(tmp_path, monkeypatch):
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for own in seeds(
        "pool:a b/{seed}",
        [1, 2],
        settings={"pool:a b/{seed}": {"x": 1}},
        curve=[(0, 3.0), (9, 1.0)],
    ):
        own.save(tmp_path)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv(REMOTE, f"http://me:secret@127.0.0.1:{closed.getsockname()[1]}")
        assert mirror(tmp_path, read_records(tmp_path)) == "MlflowException"
    monkeypatch.setenv(REMOTE, uri := f"sqlite:///{tmp_path}/theirs.db")
    for own in seeds("sca", [3, 4]):
        own.save(tmp_path)
        assert mirror(tmp_path, read_records(tmp_path)) is None
    from mlflow import MlflowClient

    runs = (client := MlflowClient(uri)).search_runs(["1"], order_by=["metrics.top1"])
    assert [run.data.metrics.get("top1") for run in runs] == [1, 2, 3, 4, None]
    assert len(client.get_metric_history(runs[0].info.run_id, "classifier_loss")) == 2
    assert not (tmp_path / "mlflow.db").exists()


def test_a_trial_is_logged_as_it_ends_with_its_times_and_used_settings(tmp_path, monkeypatch):
    monkeypatch.delenv(REMOTE, raising=False)
    settings = {"captioner": None, "sca": {"authors": {"multiplier": 5}, "scale": 2}}
    made = {"created": "2026-01-01T00:00:00Z"}
    (record,) = seeds("sca", [1], settings=settings, provenance=made)
    (log := LiveLog(tmp_path)).add(record)
    log.thread.shutdown()
    from mlflow import MlflowClient

    (run,) = MlflowClient(tracking_uri(tmp_path)).search_runs(["1"], "params.method = 'sca'")
    assert (run.info.end_time, run.info.end_time - run.info.start_time) == (1767225600000, 30_000)
    assert sorted(key for key in run.data.params if key.startswith("settings.")) == [
        *("settings.classifier.rate", "settings.sca.scale")
    ]
    query = parse_qs(comparison_page(tmp_path).partition("?")[2])
    assert query == {"runs": [f'["{run.info.run_id}"]'], "experiments": ['["1"]']}


@pytest.mark.parametrize("shared", [False, True], ids=["own stores", "one server"])
def test_a_copied_folder_leaves_the_originals_artifacts_alone(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv(REMOTE, raising=False)
    if shared:
        monkeypatch.setenv(REMOTE, f"sqlite:///{tmp_path}/theirs.db")

    def log(out, text):
        name = seeds("sca", [len(text)])[0].save(out).run_name
        (out / "tables").mkdir(exist_ok=True)
        (out / f"tables/{name}.md").write_text(text)
        # MLflow remembers a run's place for as long as its process lives.
        subprocess.run([sys.executable, "-c", MIRROR, out], check=True)

    def logged(folder):
        return sorted(path.read_text() for path in folder.glob("**/artifacts/**/*.md"))

    log(original := tmp_path / "a_%", "original")
    log(copy := shutil.copytree(original, tmp_path / "copy"), "copy")
    assert logged(tmp_path) == ["copy", "original"]
    assert shared or (logged(original), logged(copy)) == (["original"], ["copy"])
