"""The whole command, as a user runs it: on Ray, into records, a table and MLflow."""

import os
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from statistics import mean, stdev
from unittest.mock import patch
from urllib.request import urlopen

import pytest
from joblib import cpu_count
from PIL import Image

from benchmarks.reporting.records import read_record
from benchmarks.reporting.tracking import ENVIRONMENT, tracking_uri
from tests.helpers.commands import command

BENCHMARKS = [sys.executable, "-m", "benchmarks"]
MAIN = ["--methods", "sca,difffusion", "--seeds", "0,1", "--rebalance", "lws"]


def run(out, *arguments):
    line = [*BENCHMARKS, "run", "--suite", "longtail", "--profile", "smoke", "--out", out]
    return subprocess.run([*line, *arguments], capture_output=True, text=True, timeout=600)


def records(out):
    return [read_record(path) for path in sorted((out / "records").iterdir())]


def mlflow_runs(out):
    os.environ.update(ENVIRONMENT)
    from mlflow import MlflowClient

    client = MlflowClient(tracking_uri(out))
    return client.search_runs([client.get_experiment_by_name("longtail-aviary").experiment_id])


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("run") / "Zoë's runs [50%]"


@pytest.fixture(scope="module")
def first(out):
    return run(out, *MAIN, "--set=workers=2")


def test_the_run_is_quiet_and_its_table_is_the_mean_of_its_records(first, out):
    assert (first.returncode, first.stderr) == (0, "")
    found = records(out)
    assert len(found) == 16
    assert len({(r.seed, r.provenance["split"], r.cost["classifier_steps"]) for r in found}) == 2
    top1 = [r.metrics["top1"] for r in found if (r.method, r.rebalance) == ("sca", "lws")]
    cell = f"{mean(top1):.1f} ± {stdev(top1):.1f}"
    assert f"| SCA + LWS | {cell} |" in (out / "tables/longtail-aviary-smoke.md").read_text()
    assert cell in first.stdout and "predicts nothing about SDXL" in first.stdout
    assert first.stdout.count("predicts nothing about SDXL") == 1
    assert first.stdout.splitlines()[-1].startswith("On mini-cnn, ")
    for method in ("sca", "da-fusion"):
        assert Image.open(out / f"sheets/longtail-aviary-smoke-{method}.png").height > 1000


def test_in_process_gives_the_same_results_with_neither_ray_nor_mlflow(first, out, tmp_path):
    for name in ("ray", "mlflow"):
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    with patch.dict(os.environ, PYTHONPATH=str(tmp_path)):
        result = run(tmp_path / "out", *MAIN, "--seeds=0", "--in-process")
    assert result.returncode == 0
    here, on_ray = (
        {
            r.name: (r.id, r.metrics, r.curve, r.provenance["output"])
            for r in records(folder)
            if r.seed == 0
        }
        for folder in (tmp_path / "out", out)
    )
    assert here == on_ray and len(here) == 8


def test_mlflow_has_a_parent_and_a_child_for_each_record(first, out):
    runs = {run.info.run_name: run for run in mlflow_runs(out)}
    parent = runs.pop("longtail-aviary-smoke")
    assert set(runs) == {record.name for record in records(out)}
    for record in records(out):
        child = runs[record.name]
        assert child.data.tags["mlflow.parentRunId"] == parent.info.run_id
        assert child.data.metrics["tail"] == record.metrics["tail"]
        assert (child.data.params["seed"], child.info.status) == (str(record.seed), "FINISHED")


def test_a_rerun_does_no_work_and_adds_nothing(first, out):
    before, again = records(out), run(out, *MAIN)
    assert again.returncode == 0 and " 0 of " in again.stdout
    assert again.stdout.partition("Long-tail acc")[2] == first.stdout.partition("Long-tail acc")[2]
    assert records(out) == before and len(mlflow_runs(out)) == 17


def test_a_deleted_mlflow_store_is_filled_again(first, out):
    (out / "mlflow.db").unlink()
    assert run(out, *MAIN).returncode == 0
    with closing(sqlite3.connect(out / "mlflow.db")) as db:  # MLflow's client holds the old file
        assert db.execute("SELECT count(*) FROM runs").fetchone() == (17,)


def test_the_ui_serves_the_runs(first, out):
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    server = subprocess.Popen([*BENCHMARKS, "ui", out, "--port", str(port)])
    query = f"http://127.0.0.1:{port}/api/2.0/mlflow/experiments/search?max_results=5"
    try:
        for _ in range(240):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.5)
        with urlopen(query, timeout=60) as answer:
            assert b"longtail-aviary" in answer.read()
    finally:
        server.terminate()
        server.wait()


def test_a_failing_method_exits_1_and_leaves_the_others_their_rows(first, out, tmp_path):
    breaking = [
        "--set",
        "da-fusion={learning_rate=1e38, steps_per_class=3}",
        "--cache",
        out / "cache",
    ]
    result = run(tmp_path, "--methods", "sca,da-fusion", "--seeds", "0", *breaking)
    assert result.returncode == 1
    assert "Failed: DA-Fusion · fit" in result.stdout and "loss is nan" in result.stdout
    assert "DA-Fusion: failed (DA-Fusion · fit" in result.stdout
    assert [record.method for record in records(tmp_path)] == ["copies", "sca", "vanilla"]
    assert "| DA-Fusion | failed |" in (tmp_path / "tables/longtail-aviary-smoke.md").read_text()
    (failed,) = (run for run in mlflow_runs(tmp_path) if run.info.status != "FINISHED")
    assert (failed.info.run_name, failed.info.status) == ("da-fusion_mini-cnn_seed0", "FAILED")
    (log,) = tmp_path.glob(f"mlartifacts/{failed.info.run_id}/artifacts/log.txt")
    assert "Traceback" in log.read_text() and "loss is nan" in log.read_text()


def test_a_terminal_without_unicode_still_gets_the_table(first, out, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    result = run(out, *MAIN)
    assert result.returncode == 0 and "SCA + LWS" in result.stdout.partition("Long-tail acc")[2]


def test_a_dry_run_only_plans(tmp_path):
    result = run(tmp_path, "--methods", "mixup", "--dry-run")
    assert result.returncode == 0 and "6 trials" in result.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["cache"]


@pytest.mark.survival
def test_trainings_spread_over_two_workers_on_ray(tmp_path):
    if cpu_count() < 2:
        pytest.skip("needs two cores")
    spread = ["replicas=2", "workers=2", "backbones.mini-cnn.training.micro_batch=8"]
    result = run(
        tmp_path, "--methods", "da-fusion", "--seeds", "0", *(f"--set={s}" for s in spread)
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert [record.provenance["replicas"] for record in records(tmp_path)] == [2, 2, 2]


def test_a_small_job_starts_no_ray_and_a_rerun_draws_only_a_missing_sheet(tmp_path):
    arguments = ["run", "--suite=longtail", "--methods=copies", "--profile=smoke", "--seeds=0"]
    code, _, errors, imported = command(tmp_path, *arguments)
    assert (code, errors) == (0, []) and "ray" not in imported and "mlflow" in imported
    (sheet,) = (tmp_path / "runs/sheets").iterdir()
    drawn, when = sheet.read_bytes(), sheet.stat().st_mtime_ns
    assert command(tmp_path, *arguments)[0] == 0 and sheet.stat().st_mtime_ns == when
    sheet.write_bytes(drawn[:2000])
    assert command(tmp_path, *arguments)[0] == 0 and sheet.read_bytes() == drawn
