"""Damage is noticed, outputs that do not belong together never meet, and pruning is safe."""

import os
import shutil
import time
import uuid
from collections.abc import Sequence

import pytest

from benchmarks.api import pruning
from benchmarks.datasets import aviary
from benchmarks.engine import manifest
from benchmarks.engine.cache import audit
from benchmarks.engine.contents import FileCache, file_digest, stamp_of
from benchmarks.engine.failures import Failure
from benchmarks.engine.graph import Graph, Targets
from benchmarks.engine.machine import GIB, Machine, Resources
from benchmarks.engine.manifest import MANIFEST, ORIGIN
from benchmarks.engine.spec import Output, StageSpec
from benchmarks.reporting.records import read_records
from methods.errors import InputError
from methods.workspace import current
from tests.helpers.made_up import seeds
from tests.helpers.plans import planned, seed_plan, trials_of


class Join(StageSpec):
    function = f"{__name__}:join"

    text: str
    after: Sequence[Output] = ()


class Linking(Join):
    links_to_inputs = True


class Interrupted(Join):
    function = f"{__name__}:interrupted"


def join(out, spec):
    """`?` comes out differently each time, as a training on a GPU may."""
    text = uuid.uuid4().hex if spec.text == "?" else spec.text
    before = [(source.folder / "text").read_text() for source in spec.after]
    (out / "text").write_text(" ".join([*before, text]))


def stage(graph, text, *after):
    return graph.add(Join(text=text, after=after), text)


def read(stage):
    return (stage.run_here() / "text").read_text()


def overwrite(path):
    stamp = path.stat()
    time.sleep(0.02)  # file times are coarse
    path.write_bytes(path.read_bytes().upper())
    os.utime(path, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))


@pytest.mark.parametrize("name", ["text", "stage.json", MANIFEST])
@pytest.mark.parametrize("damage", [overwrite, os.remove, lambda path: os.truncate(path, 1)])
def test_a_damaged_output_is_made_again(damage, name, graph):
    first = stage(graph, "abc")
    damage(first.run_here() / name)
    assert audit([first]) == [(first, "its files have changed")]
    assert read(stage(graph, "d", first)) == "abc d"


@pytest.mark.parametrize("name", ["stage.json", ORIGIN])
def test_a_run_drops_a_damaged_output_before_it_reads_it(name, tmp_path):
    (trial,) = planned(tmp_path, ["vanilla"]).trials
    os.truncate(trial.result.run_here() / name, 1)
    assert planned(tmp_path, ["vanilla"]).preflight.stages == [trial.result]


def test_a_copied_cache_is_as_good(graph, tmp_path):
    before = read(stage(graph, "b", stage(graph, "?")))
    moved = Graph(shutil.copytree(graph.cache, tmp_path / "copy"), graph.machine)
    assert read(stage(moved, "b", stage(moved, "?"))) == before


@pytest.mark.parametrize(("text", "kept"), [("?", False), ("same", True)])
def test_a_remade_classifier_never_meets_the_old_ones_features(text, kept, graph):
    classifier = stage(graph, text)
    features = stage(graph, "features", classifier)
    made = (features.run_here() / "text").stat().st_mtime_ns
    shutil.rmtree(classifier.folder)
    head, of_features, *_ = read(stage(graph, "score", classifier, features)).split()
    assert head == of_features
    assert ((features.folder / "text").stat().st_mtime_ns == made) == kept


def interrupted(out, spec):
    if not (checkpoint := current().checkpoints / "checkpoint").exists():
        checkpoint.write_text((spec.after[0].folder / "text").read_text())
        raise KeyboardInterrupt
    shutil.copyfile(checkpoint, out / "text")


def test_a_checkpoint_does_not_outlive_its_input(graph):
    pool = stage(graph, "?")
    training = graph.add(Interrupted(text="", after=[pool]), "training")
    for _ in range(2):
        shutil.rmtree(pool.folder, ignore_errors=True)
        with pytest.raises(KeyboardInterrupt):
            training.run_here()
    assert read(training) == read(pool)


def test_a_pool_without_its_shard_counts_as_missing(graph):
    shard = stage(graph, "image")
    (pool := graph.add(Linking(text="", after=[shard]), "pool")).run_here()
    shutil.rmtree(shard.folder)
    assert audit(pool.lineage()) == [(pool, "its images are gone")]


class Shard(Join):
    is_shard, image_count = True, 1


@pytest.fixture
def trained(graph):
    """A shard, its pool, and a classifier that has been trained on that."""
    shard = graph.add(Shard(text="?"), "shard")
    pool = graph.add(Linking(text="", after=[shard]), "pool")
    (classifier := stage(graph, "classifier", pool)).run_here()
    return shard, pool, classifier


def test_a_rerun_looks_at_no_image_of_a_pool(trained, monkeypatch):
    shard, pool, classifier = trained
    looked_at = []
    monkeypatch.setattr(manifest, "stamp_of", lambda path: looked_at.append(path) or stamp_of(path))
    assert Targets([classifier, pool]).audit() == []
    assert str(classifier.folder / "text") in looked_at
    assert str(shard.folder / "text") not in looked_at


@pytest.mark.parametrize("reader", ["a new stage", "a damaged stage", "the command"])
def test_a_damaged_image_is_found_before_anything_reads_it(reader, trained, graph):
    shard, pool, classifier = trained
    overwrite(shard.folder / "text")
    assert Targets([classifier]).audit() == []
    if reader == "a damaged stage":
        overwrite(classifier.folder / "text")
    wanted = stage(graph, "another", pool) if reader == "a new stage" else classifier
    dropped = dict(Targets([wanted], read=[pool] if reader == "the command" else []).audit())
    assert (dropped[shard], dropped[pool]) == ("its files have changed", "its images are gone")


@pytest.mark.parametrize("name", ["stage.json", ORIGIN, MANIFEST])
def test_an_unread_shards_bookkeeping_is_still_checked(name, trained):
    shard, _, classifier = trained
    assert Targets([classifier]).audit() == []
    os.truncate(shard.folder / name, 1)
    assert Targets([classifier]).audit()[0] == (shard, "its files have changed")


def test_an_unread_shard_that_was_made_anew_drops_its_pool(trained):
    shard, pool, classifier = trained
    assert Targets([classifier]).audit() == []
    shutil.rmtree(shard.folder)
    shard.run_here()
    assert Targets([classifier]).audit() == [(pool, "what it was made from has been made anew")]


def test_a_damaged_list_of_digests_is_started_again(tmp_path):
    (tmp_path / "digests.db").write_text("no database" * 99)
    (file := tmp_path / "photo").touch()
    assert FileCache(tmp_path, "files", file_digest).of([file]) == [file_digest(file)]


@pytest.mark.parametrize("damage", [lambda text: text[:99], lambda t: t.replace("61.0", "91.0")])
def test_a_damaged_record_is_set_aside_and_written_again(damage, tmp_path):
    (record,) = seeds("sca", [61.0])
    record.save(tmp_path)
    (path,) = (tmp_path / "records").iterdir()
    path.write_text(damaged := damage(path.read_text()))
    assert record.save(tmp_path).metrics["top1"] == read_records(tmp_path)[0].metrics["top1"] == 61
    assert (tmp_path / "damaged" / path.name).read_text() == damaged


def test_adding_a_seed_a_method_or_a_backbone_plans_only_the_new_work(graph, configure):
    dataset = aviary.load()

    def stages(seeds=(0,), methods=("sca",), backbones=("mini-cnn",)):
        plans = [seed_plan(graph, configure(), dataset, seed) for seed in seeds]
        trials = [
            trials_of(plan, method, backbone)[0].result
            for plan in plans
            for method in methods
            for backbone in backbones
        ]
        return set(Targets(trials).lineage)

    before, trial = stages(), ["evaluate", "test-features", "train"]
    assert stages(seeds=(1, 0)) - before == stages(seeds=(1,))
    assert sorted(s.kind for s in stages(methods=("mixup", "sca")) - before) == trial
    assert sorted(s.kind for s in stages(backbones=("mini-clip", "mini-cnn")) - before) == trial


def test_pruning_takes_old_outputs_and_nothing_else(tmp_path):
    graph = Graph(tmp_path, Machine.detect("float32", 1))  # with the records beside it
    old, new = (stage(graph, text).run_here() for text in "ab")
    seeds("sca", [1])[0].save(tmp_path)
    (export := tmp_path / "images" / "rose" / "1.png").parent.mkdir(parents=True)
    export.touch()
    for path in (old, export.parent):
        os.utime(path, (0, 0))
    with pytest.raises(InputError, match="A command is using"):
        pruning.prune(tmp_path, 30, [])
    del graph
    (left := tmp_path / ".sca-bench/killed.run").mkdir()
    assert "join" in pruning.describe_cache(pruning.find_cache(tmp_path))
    assert pruning.prune(tmp_path, 30, []).startswith("Removed 1 of 2")
    assert new.exists() and not old.exists() and not left.exists()
    assert pruning.prune(tmp_path, 0, ["join"]).startswith("Removed 1 of 1")
    assert export.exists() and len(read_records(tmp_path)) == 1


def test_stages_declare_what_they_need(tmp_path, configure):
    graph, dataset = Graph(tmp_path, Machine("cuda", "bfloat16", 4, 3, 2)), aviary.load()

    def needs_with(micro_batch):
        config = configure(("sca.adapter.training.micro_batch", micro_batch))
        (trial,) = trials_of(seed_plan(graph, config, dataset), "sca")
        return {stage.kind: stage.job.needs for stage in trial.result.lineage()}

    # A batch that takes one pass would leave a second GPU idle.
    needs = needs_with("none")
    assert needs["fit"] == needs["render"]
    needs = needs_with(2)
    assert needs["select"][:2] == (1, 0) and needs["evaluate"] == Resources(1, 0, GIB)
    assert needs["render"][:2] == (3, 1) and needs["render"].memory > GIB
    assert needs["fit"] == needs["render"].times(2)


def test_no_key_reaches_a_log(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_0123456789")
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "true")
    failure = Failure.of("true: https://me:word@host/a@b\nError: bad key hf_0123456789\n")
    assert failure == (
        "Error: bad key $HF_TOKEN",
        "true: https://host/a@b\n" + failure.cause + "\n",
    )
