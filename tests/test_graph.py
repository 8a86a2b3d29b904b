"""The cache serves exactly what is still valid, and the schedule runs the rest in order."""

import os
import re
import shutil
from pathlib import Path

import pytest

import benchmarks
from benchmarks.datasets import aviary
from benchmarks.datasets.dataset import Exam
from benchmarks.execution.failures import Failure
from benchmarks.execution.schedule import Schedule
from benchmarks.graph.audit import POINTING
from benchmarks.graph.digests import FileFacts, file_digest
from benchmarks.graph.goal import missing_work
from benchmarks.graph.job import run_job
from benchmarks.graph.machine import Machine
from benchmarks.graph.models import SHIPPED
from benchmarks.graph.needs import LIGHT
from benchmarks.graph.stages import Graph
from benchmarks.suites.plan import SeedPlan
from methods import registry

DATASET = aviary.load()
AFTER_TRAINING = {"train-features", "rebalance", "test-features", "evaluate"}
AFTER_FIT = {"render", "select", "train"} | AFTER_TRAINING


def keys(graph, config, seed=0):
    plan = SeedPlan(graph, config, DATASET, seed)
    sca, lws = registry.method("sca"), registry.rebalancer("lws")
    trial = plan.trials(sca, config.backbone, [lws], Exam(DATASET.test))[-1]
    return {stage.kind: stage.key for stage in trial.result.lineage()}


def changed(before, after):
    return {kind for kind in before if before[kind] != after[kind]}


@pytest.mark.parametrize(
    ("assignment", "stale"),
    [
        ("da-fusion.learning_rate=0.5", set()),
        ("longtail.head_above=30", {"evaluate"}),
        ("lws.training.epochs=3", {"rebalance", "evaluate"}),
        ("pool.synthetic_fraction=0.2", {"train"} | AFTER_TRAINING),
        ("backbone=mini-clip", {"train"} | AFTER_TRAINING),
        ("sampling.guidance=4", AFTER_FIT),
        ("sca.filter.drop=0.2", AFTER_FIT),
        ("pool.floor=3", {"plan-requests"} | AFTER_FIT),
        ("sca.embedder.margin=0.2", {"fit"} | AFTER_FIT),
    ],
)
def test_a_setting_invalidates_what_depends_on_it_and_no_more(assignment, stale, graph, configure):
    assert changed(keys(graph, configure()), keys(graph, configure(assignment))) == stale


def test_seed_and_precision_are_in_every_key_and_the_caches_place_in_none(
    graph, configure, tmp_path
):
    before = keys(graph, configure())
    assert keys(Graph(tmp_path / "moved", graph.machine), configure()) == before
    assert changed(before, keys(graph, configure(), seed=1)) == set(before)
    reduced = Graph(graph.cache, Machine.detect("bfloat16", 1))
    assert changed(before, keys(reduced, configure())) == set(before)


def test_a_model_changed_under_the_same_name_is_noticed(graph, configure, tmp_path):
    folder = shutil.copytree(SHIPPED / "miniature-sdxl", tmp_path / "model")
    config = configure(f"generator.model={folder}")
    before = keys(graph, config)
    with (folder / "scheduler" / "scheduler_config.json").open("a") as file:
        file.write(" ")
    assert changed(before, keys(Graph(graph.cache, graph.machine), config)) == {"fit"} | AFTER_FIT


def test_a_file_replaced_with_its_old_size_and_time_is_noticed(tmp_path):
    file, read = tmp_path / "photo", []
    digests = FileFacts(tmp_path, "files", lambda path: read.append(path) or file_digest(path))
    file.write_text("one")
    stamp = file.stat()
    first = digests.of([file])
    assert digests.of([file]) == first and read == [file]
    file.write_text("two")
    os.utime(file, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert digests.of([file]) != first


def write(out, *, text, after=None):
    (out / "text").write_text((after / "text").read_text() + text if after else text)
    if text == "!":
        raise RuntimeError("broke after writing")


def stage(graph, text, after=None):
    return graph.add(f"{__name__}:write", text, text=text, after=after)


def test_only_what_is_missing_runs(graph):
    first = stage(graph, "a")
    second = stage(graph, "b", first)
    first.run_here()
    assert second.missing() == [second]
    assert (second.run_here() / "text").read_text() == "ab"
    shutil.rmtree(first.job.folder)
    assert second.missing() == []


def test_a_stage_that_fails_leaves_no_output(graph):
    broken = stage(graph, "!")
    with pytest.raises(RuntimeError):
        broken.run_here()
    assert not broken.job.folder.exists()


def test_trials_wait_for_shared_stages_and_a_failure_drops_only_its_dependants(graph):
    shared, broken = stage(graph, "s"), stage(graph, "!")
    trials = [[stage(graph, "a", shared)], [stage(graph, "b", broken)], [stage(graph, "c", shared)]]
    schedule, waves = Schedule(missing_work(trials), slots=2), []
    while not schedule.is_over:
        started = schedule.start()
        waves.append([(work.stages[0].label, work.is_trial) for work in started])
        for work in started:
            try:
                run_job(work.stages[0].job)
                schedule.finish(work)
            except RuntimeError as error:
                schedule.finish(work, Failure.of(str(error)))
    assert waves == [[("s", False), ("!", False)], [("a", True), ("c", True)]]
    assert schedule.failures == {broken: Failure.of("broke after writing")}


def test_the_kinds_that_get_special_treatment_are_stages():
    files = Path(benchmarks.__file__).with_name("stages").glob("*.py")
    names = (n for f in files for n in re.findall(r"def (\w+)\(\s*out: Path", f.read_text("utf-8")))
    assert {name.replace("_", "-") for name in names} >= LIGHT | POINTING
