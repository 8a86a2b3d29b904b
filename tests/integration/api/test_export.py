"""An exported classifier repeats its record, with no cache, and in its backbone's own library."""

import csv
import io
import json
import re
import shutil

import pytest

from benchmarks.api import Classifier, InputError
from benchmarks.datasets.aviary import draw_split
from benchmarks.reporting.records import read_records
from tests.helpers.commands import invoke
from tests.helpers.images import save
from tests.helpers.manual import ROOT, commands


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.fixture
def lopsided_photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    birds = draw_split("train", 30)
    for label, name, count in ((0, "=common", 30), (1, "its relative", 15), (9, "rare", 5)):
        for index in birds.members[label][:count]:
            save(birds.pictures[index].open(), tmp_path / "photos" / name / f"{index}.png")
    save(birds.pictures[birds.members[9][-1]].open(), tmp_path / "new-photos/1.jpg", quality=100)


@pytest.mark.parametrize(
    ("backbone", "settings"),
    [
        ("mini-cnn", ["mlp_width=16"]),
        ("mini-clip", ["frozen=true", "mlp_width=16", "encoder.size=48"]),
        ("mini-clip", ["frozen=false"]),
    ],
)
def test_predict_gives_each_answer_of_the_record(backbone, settings, lopsided_photos, tmp_path):
    changes = [f"--set=backbones.{backbone}.{s}" for s in (*settings, "training.min_steps=25")]
    run = "run --suite longtail --dataset photos --profile smoke --seeds 0 --rebalance crt"
    whole_test = "--set=test_images_per_class=none"
    assert (
        invoke(*run.split(), "--in-process", "--backbone", backbone, whole_test, *changes)[0] == 0
    )
    records = {record.rebalance: record for record in read_records(tmp_path / "runs")}
    invoke("export", "--method", "vanilla", "--to", "my-classifier")
    invoke("export", "--method", "vanilla", "--rebalance", "crt", "--to", "balanced")
    shutil.rmtree("runs/cache")
    for folder, record in (("my-classifier", records[None]), ("balanced", records["crt"])):
        with (tmp_path / f"runs/predictions/{record.file_stem}.csv").open() as file:
            kept = list(csv.DictReader(file))
        _, printed = invoke("predict", folder, *(row["path"] for row in kept))
        labels = [row["label"] for row in csv.DictReader(io.StringIO(printed))]
        assert labels == [row["predicted"] for row in kept] and kept[0]["label"] == "'=common"
        right = sum(label == row["label"] for label, row in zip(labels, kept, strict=True))
        assert 100 * right / len(kept) == pytest.approx(record.metrics["top1"])
        assert Classifier.load(folder).card.measured.metrics == record.metrics
    with pytest.raises(InputError, match="does not hold the weights"):
        invoke("export", "--method", "vanilla", "--to", "again")
    if backbone == "mini-cnn":
        head, with_timm, _ = python_blocks("docs/classifiers.md")
        exec(head + with_timm, names := {})
        ours = Classifier.load("my-classifier").probabilities(["new-photos/1.jpg"])[0]
        assert names["probabilities"] == pytest.approx(ours, abs=0.02)
        (tmp_path / "new-photos/0.jpg").write_text("no image")
        code, printed = invoke("predict", "balanced", "new-photos")
        assert code == 1 and len(printed.splitlines()) == 2


def test_the_tutorial(lopsided_photos, hub_model, tmp_path):
    hub_model("transformers", "facebook/dinov2-small")
    steps = list(commands(ROOT / "docs/tutorial-photos.md"))
    steps[1] += ["--in-process", "--set=backbones.dinov2-small.training.min_steps=200"]
    outputs = [invoke(*arguments) for arguments in steps]
    assert [code for code, _ in outputs] == [0] * 5
    records = read_records(tmp_path / "runs/photos")
    assert sum(sum(record.classes["tested"]) for record in records) == 4 * 50
    assert "its relative</b>" in (tmp_path / "runs/photos/report.html").read_text("utf-8")
    assert outputs[-1][1].splitlines()[1].startswith("new-photos/1.jpg,rare,")
    card = json.loads((tmp_path / "my-classifier/classifier.json").read_text("utf-8"))
    assert not card["measured"]["of_these_weights"]
    head, _, with_transformers = python_blocks("docs/classifiers.md")
    exec(python_blocks("docs/tutorial-photos.md")[0], ours := {})
    exec(head + with_transformers, theirs := {})
    assert theirs["label"] == ours["label"] == "rare"
    assert float(theirs["probabilities"].max()) == pytest.approx(ours["probability"], abs=0.03)
