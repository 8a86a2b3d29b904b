"""`augment`, the Python API, and adapters in the stock pipeline."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.datasets import ImageFolder
from typer.main import get_command

from benchmarks.api import Augmenter, InputError, MixedDataset
from benchmarks.cli.app import build_app
from benchmarks.engine.machine import has_gpu
from tests.helpers.commands import command
from tests.helpers.manual import ROOT
from tests.helpers.sampling import gap

DOCS = ROOT / "docs"
EXACT = {"precision": "float32", "sca.adapter.training": {"learning_rate": 0.03, "min_steps": 8}}
PROMPT = "a photo of a bird in the snow"


def augment(folder, *arguments):
    line = [sys.executable, "-m", "benchmarks", "augment", "--profile", "smoke", *arguments]
    return subprocess.run(line, cwd=folder, capture_output=True, text=True, timeout=600)


def example(containing):
    """The block of Python in the docs that has these words."""
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / "own-photos.md").read_text(), re.DOTALL)
    (block,) = (block for block in blocks if containing in block)
    return block


@pytest.fixture(scope="module")
def home(photos, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    options = ["--meta-class", "bird", "--set", "pool.floor=8", "--save-model", "model"]
    result = augment(home, photos, "--out", "new", *options)
    assert (result.returncode, result.stderr) == (0, "")
    return home


def test_torchvision_and_hugging_face_load_the_set(home, photos, monkeypatch):
    monkeypatch.setenv("HF_DATASETS_OFFLINE", "1")
    from datasets import load_dataset

    rows = [json.loads(line) for line in (home / "new/metadata.jsonl").read_text().splitlines()]
    assert 20 <= len(rows) < 24  # the filter's rejects are left out
    for row in rows:
        assert (photos / row["source"]).parent.name == row["label"] and (
            photos / row["source"]
        ).exists()
        assert set(row["scores"]) == {"concept", "text"} and row["prompt"]
    ours = ImageFolder(home / "new")
    assert (ours.classes, len(ours)) == (ImageFolder(photos).classes, len(rows))
    theirs = load_dataset("imagefolder", data_dir=str(home / "new"), cache_dir=home / "hf")["train"]
    assert sorted(zip(theirs["label"], theirs["seed"], strict=True)) == sorted(
        (row["label"], row["seed"]) for row in rows
    )
    assert theirs[0]["image"].size == (32, 32) and (home / "new/sheet.png").exists()


@pytest.mark.parametrize(
    "names", [("freight_train", "test_tube", "red"), ("val2", "dev-x", "eval")]
)
def test_classes_that_sound_like_splits_load_as_classes(names, photos, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_DATASETS_OFFLINE", "1")
    from datasets import load_dataset

    for folder, name in zip(photos.iterdir(), names, strict=True):
        shutil.copytree(folder, tmp_path / "set" / name)
    assert augment(tmp_path, "set", "--out", "new", "--method", "copies").returncode == 0
    new = tmp_path / "new"
    loaded = load_dataset("imagefolder", data_dir=str(new), cache_dir=tmp_path / "hf")
    assert list(loaded) == ["train"] and sorted(loaded["train"]["label"]) == sorted(names * 2)
    assert loaded["train"][0]["image"].size == (32, 32)
    assert (ImageFolder(new).classes, ImageFolder(new).targets) == (
        sorted(names),
        [0, 0, 1, 1, 2, 2],
    )
    assert [label for _, label in MixedDataset(tmp_path / "set", new).synthetic] == [
        0,
        0,
        1,
        1,
        2,
        2,
    ]


@pytest.mark.skipif(has_gpu(), reason="needs a machine without a GPU")
def test_without_a_gpu_the_stand_in_must_be_asked_for(photos, tmp_path):
    code, _, errors, _ = command(tmp_path, "augment", photos, "--out", "new")
    assert code == 2 and not any(tmp_path.iterdir())
    offered = [shlex.split(line.partition("-m benchmarks ")[2]) for line in errors[1:-1]]
    for name, *options in offered:
        get_command(build_app()).commands[name].make_context(name, list(options))
        assert str(photos) in options
    assert offered[-1][-2:] == ["--profile", "cpu"]
    with pytest.raises(InputError, match="no GPU"):
        Augmenter.fit(photos, cache=tmp_path / "cache")
    assert Augmenter.fit(photos, method="copies", cache=tmp_path / "cache").classes


def test_a_manifest_row_and_the_saved_model_give_the_image_again(home, photos):
    row = json.loads((home / "new/metadata.jsonl").read_text().splitlines()[0])
    again = Augmenter.load(home / "model").generate(
        photos / row["source"], row["prompt"], seed=row["seed"]
    )
    stored = np.asarray(Image.open(home / "new" / row["file_name"]), float)
    assert np.abs(np.asarray(again) - stored).mean() < 2  # bf16 rounds differently in a batch


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "new"], "is not an empty folder"),
        (["--out", "other", "--save-model", "model"], "is not an empty folder"),
        (["--out", "other", "--save-model", "other/model"], "is inside"),
        (["--out", "other", "--method", "mixup"], "no way to make images"),
        (["--out", "other", "--set", "meta_classes.rde=bird"], "Did you mean 'red'?"),
    ],
)
def test_nothing_is_overwritten_and_bad_input_exits_2(arguments, message, home, photos):
    before = {file: file.stat().st_mtime_ns for file in (home / "new").rglob("*")}
    result = augment(home, photos, *arguments)
    assert result.returncode == 2 and message in result.stderr
    assert {file: file.stat().st_mtime_ns for file in (home / "new").rglob("*")} == before
    assert not (home / "other").exists()


def test_a_preview_of_real_photos_leaves_the_folder_free(real_data, tmp_path):
    (tmp_path / "new-preview-1.png").write_text("mine")
    images = real_data("birds-30/CUB_200_2011/images")
    result = augment(tmp_path, images, "--out", "new", "--preview", "--method", "da-fusion")
    assert result.returncode == 0 and "96 in 6 classes" in result.stdout
    assert (tmp_path / "new-preview-1.png").read_text() == "mine"
    assert Image.open(tmp_path / "new-preview-2.png").height > 700
    assert not (tmp_path / "new").exists()


def test_a_tables_labels_stay_inside_the_output(photos, tmp_path):
    labels = ("../../up", "F/A-18", "/")
    rows = (f'"{file}",{labels[n % 3]}' for n, file in enumerate(photos.rglob("*.PNG")))
    (tmp_path / "labels.csv").write_text("\n".join(["path,label", *rows]), encoding="utf-8")
    result = augment(tmp_path, "labels.csv", "--out", "a/b/new", "--method", "copies")
    assert (result.returncode, result.stderr) == (0, "")
    made = [json.loads(row) for row in (tmp_path / "a/b/new/metadata.jsonl").open()]
    assert {row["label"] for row in made} == set(labels)
    files = set((tmp_path / "a").rglob("0*.png"))
    assert files == {tmp_path / "a/b/new" / row["file_name"] for row in made}
    assert {file.parents[1].name for file in files} == {"new"}


def test_the_api_example_in_the_docs(home, photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(photos, "photos")
    shutil.copytree(home / "new", "augmented")
    Path("photos/red").rename("photos/robin")
    Path("augmented/red").rename("augmented/robin")
    Path("photos/robin/24.PNG").rename("photos/robin/1.png")
    code = example("Augmenter.fit").replace("Augmenter.fit(", "quick(")
    exec(code, scope := {"quick": lambda *a, **k: Augmenter.fit(*a, profile="smoke", **k)})
    assert Image.open("robin-in-snow.png").size == (32, 32)
    assert scope["data"][0][0].shape == (3, 224, 224)


def test_the_dataset_mixes_at_p_and_matches_labels_by_name(photos, tmp_path):
    (tmp_path / "red").mkdir()
    Image.new("RGB", (5, 5)).save(tmp_path / "red/made.png")
    data = MixedDataset(photos, tmp_path, 0.25)
    torch.manual_seed(0)
    drawn = [(image.width, label) for _ in range(100) for image, label in data]
    assert len(drawn) == 1200 and data.classes == ImageFolder(photos).classes
    assert {label for width, label in drawn if width == 5} == {2}
    assert drawn.count((5, 2)) == pytest.approx(300, abs=45)


def test_mixed_images_keep_their_soft_labels(photos, tmp_path):
    (tmp_path / "red").mkdir()
    Image.new("RGB", (32, 32)).save(tmp_path / "red/made.png")
    row = {
        "file_name": "red/made.png",
        "label": "red",
        "weight": 0.75,
        "source_label": "Zoë's blue",
    }
    (tmp_path / "metadata.jsonl").write_text(json.dumps(row))
    assert MixedDataset(photos, tmp_path, 1)[0][1].tolist() == [0, 0.25, 0.75]
    assert MixedDataset(photos, tmp_path, 0)[0][1].tolist() == [1, 0, 0]
    assert MixedDataset(photos, tmp_path, 1, soft_labels=False)[0][1] == 2
    data = MixedDataset(photos, tmp_path, transform=np.array)
    _, labels = next(iter(torch.utils.data.DataLoader(data, 12)))
    loss = torch.nn.functional.cross_entropy(torch.zeros(12, 3), labels)
    assert loss.item() == pytest.approx(np.log(3))
    (tmp_path / "red/made.png").rename(tmp_path / "red/renamed.png")
    with pytest.raises(InputError, match="no such mixed image"):
        MixedDataset(photos, tmp_path)


def test_a_saved_model_outlives_its_cache_and_leaves_the_callers_seed_alone(photos, tmp_path):
    settings = {"tuning": {"min_steps": 2, "batch_size": 2, "learning_rate": 0.01}}
    state, source = torch.get_rng_state(), Image.open(photos / "red/24.PNG")
    fitted = Augmenter.fit(
        photos, method="da-fusion", profile="smoke", settings=settings, cache=tmp_path / "cache"
    )
    first = fitted.generate(source, "", label="red")
    assert torch.get_rng_state().equal(state)
    fitted.save(tmp_path / "model")
    shutil.rmtree(tmp_path / "cache")
    loaded = Augmenter.load((tmp_path / "model").rename(tmp_path / "moved"))
    assert gap([loaded.generate(source, "", label="red")], [first]) == 0
    assert gap([loaded.generate(source.rotate(90), "", label="red")], [first]) > 0
    with pytest.raises(InputError, match="needs the image's class"):
        loaded.generate(source, "")


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "augmenter.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="newer release"):
        Augmenter.load(tmp_path)


STOCK = """
import sys, torch
from diffusers import AutoPipelineForText2Image
base, variant = sys.argv[1], sys.argv[2] or None
pipeline = AutoPipelineForText2Image.from_pretrained(
    base, variant=variant, dtype=torch.float32, safety_checker=None, feature_extractor=None
)
concept = torch.load("concept.pt")
{example}
def draw(name):
    pipeline(
        {prompt!r}, ip_adapter_image_embeds=[embeds], num_inference_steps=4, guidance_scale=3,
        generator=torch.Generator().manual_seed(7),
    ).images[0].save(name + ".png")
draw("both")
pipeline.set_ip_adapter_scale(0)
draw("no image branch")
pipeline.set_ip_adapter_scale(1)
pipeline.disable_lora()
draw("no lora")
assert not {{"sca", "methods", "benchmarks"}} & set(sys.modules)
"""


@pytest.mark.parametrize(
    ("method", "layout"), [("sca", "sdxl"), ("sca", "sd15"), ("sca-mlp", "sdxl")]
)
def test_an_adapter_gives_the_same_images_in_the_stock_pipeline(
    method, layout, photos, tiny, tmp_path
):
    settings = EXACT | {"generator.model": tiny[layout], "sampling.guidance": 3}
    fitted = Augmenter.fit(
        photos, method=method, profile="smoke", settings=settings, cache=tmp_path / "cache"
    )
    fitted.save(tmp_path / "my-model")
    ours = fitted.generate(photos / "red/24.PNG", PROMPT, seed=7)
    torch.save(fitted.concept(photos / "red/24.PNG"), tmp_path / "concept.pt")
    script = STOCK.format(example=example("load_ip_adapter"), prompt=PROMPT)
    variant = "fp16" if layout == "sdxl" else ""
    subprocess.run([sys.executable, "-c", script, tiny[layout], variant], cwd=tmp_path, check=True)
    both, *others = (
        gap([ours], [Image.open(tmp_path / f"{name}.png")])
        for name in ("both", "no image branch", "no lora")
    )
    assert both <= 2 < min(others)
