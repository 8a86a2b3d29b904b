"""The cache serves exactly what is still valid, and the schedule runs the rest in order."""

import os
import pickle
import shutil
from dataclasses import replace
from pkgutil import resolve_name

import pytest

from benchmarks.datasets import aviary
from benchmarks.engine.contents import FileCache, file_digest
from benchmarks.engine.execute import InProcessExecutor
from benchmarks.engine.graph import Graph, Targets
from benchmarks.engine.machine import Machine
from benchmarks.engine.models import SHIPPED
from benchmarks.engine.schedule import Schedule
from benchmarks.engine.shipping import JobPacker
from benchmarks.engine.spec import Output, StageSpec
from benchmarks.stages import specs
from tests.helpers.plans import seed_plan, trials_of

DATASET = aviary.load()
AFTER_TRAINING = {"train-features", "rebalance", "test-features", "evaluate"}
AFTER_FIT = {"render", "select", "train"} | AFTER_TRAINING


def keys(graph, config, seed=0):
    trial = trials_of(seed_plan(graph, config, DATASET, seed), "sca", config.backbone, ["lws"])[-1]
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
    digests = FileCache(tmp_path, "files", lambda path: read.append(path) or file_digest(path))
    file.write_text("one")
    stamp = file.stat()
    first = digests.of([file])
    assert digests.of([file]) == first and read == [file]
    file.write_text("two")
    os.utime(file, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert digests.of([file]) != first


class Write(StageSpec):
    function = f"{__name__}:write"

    text: str
    after: Output | None


def write(out, spec):
    before = (spec.after.folder / "text").read_text() if spec.after else ""
    (out / "text").write_text(before + spec.text)
    if spec.text == "!":
        raise RuntimeError("broke after writing")


def stage(graph, text, after=None):
    return graph.add(Write(text=text, after=after), text)


def test_only_what_is_missing_runs(graph):
    first = stage(graph, "a")
    second = stage(graph, "b", first)
    first.run_here()
    assert Targets([second]).missing() == [second]
    assert (second.run_here() / "text").read_text() == "ab"
    shutil.rmtree(first.folder)
    assert Targets([second]).missing() == []


def test_a_stage_that_fails_leaves_no_output(graph):
    broken = stage(graph, "!")
    with pytest.raises(RuntimeError):
        broken.run_here()
    assert not broken.folder.exists()


def test_stages_wait_for_their_inputs_and_a_failure_drops_only_its_dependants(graph):
    shared, broken = stage(graph, "s"), stage(graph, "!")
    ends = [stage(graph, "a", shared), stage(graph, "z", stage(graph, "b", broken))]
    schedule, waves = Schedule(Targets([*ends, stage(graph, "c", shared)]).missing(), slots=2), []
    while started := schedule.start():
        waves.append([one.label for one in started])
        for one in started:
            schedule.finish(*InProcessExecutor().advance([one], lambda: None)[0])
    assert waves == [["s", "!"], ["a", "c"]] and schedule.is_over
    assert list(schedule.failures) == [broken]
    assert schedule.failures[broken].cause == "RuntimeError: broke after writing"


def test_every_specification_names_a_function_that_takes_it():
    kinds = [kind for kind in vars(specs).values() if isinstance(kind, type)]
    runnable = [kind for kind in kinds if isinstance(getattr(kind, "function", None), str)]
    assert len(runnable) > 20
    for kind in runnable:
        assert resolve_name(kind.function).__annotations__["spec"] is kind


def test_a_job_carries_a_path_to_the_split_and_none_of_the_graph(graph, configure, tmp_path):
    (trial,) = trials_of(seed_plan(graph, configure(), DATASET), "sca")
    packer, job = JobPacker(tmp_path / "run"), trial.classifier.job
    packed = packer.pack(replace(job, code=None))
    assert len(packed) < 5_000 < len(pickle.dumps(job.spec.train))
    arrived = pickle.loads(packed).spec
    assert arrived.train == job.spec.train
    assert (type(arrived.pool), arrived.pool.folder) == (Output, trial.pool.folder)
    packer.pack(job)
    assert len(list((tmp_path / "run").iterdir())) == 1
