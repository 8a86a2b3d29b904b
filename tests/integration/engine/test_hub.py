"""Models on a hub: which files are fetched, and what is said when they cannot be."""

import json
import shutil
import time
from importlib import reload

import pytest
from huggingface_hub import constants, snapshot_download

from benchmarks.engine import hub as our_hub
from benchmarks.engine.contents import Contents
from benchmarks.engine.models import SHIPPED, Models, fetch, locate_model
from benchmarks.suites.run_spec import Execution
from methods.errors import InputError
from methods.settings import ModelSettings
from tests.helpers.hub import files_in
from tests.helpers.plans import planned

PIPELINE = ModelSettings(library="diffusers", model="a/b")
MINIATURE = SHIPPED / "miniature-sdxl"


@pytest.fixture
def find(tmp_path):
    return lambda settings=PIPELINE: Models(Contents(tmp_path / "cache")).find(settings)


@pytest.fixture
def files(hub):
    """The miniature in both precisions, beside files that we never read, as SDXL's repository."""
    whole = files_in(MINIATURE)
    half = {n.replace(".safe", ".fp16.safe"): n.encode() for n in whole if ".safe" in n}
    others = {"vae_1_0/config.json": b"{}", "vae_1_0/diffusion_pytorch_model.safetensors": b"x"}
    hub.repositories["a/b"] = whole | half | others | {"single_file.safetensors": b"y"}
    return hub.repositories["a/b"]


def weights_sent(hub):
    return sorted(name for name in hub.sent if name.endswith(".safetensors"))


def test_a_timeout_of_years_is_no_obstacle(hub, find, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 10**9)
    reload(our_hub)
    hub.repositories["a/b"] = {"config.json": b"{}", "model.safetensors": b"one"}
    assert find(ModelSettings(library="transformers", model="a/b")).problem is None


def test_a_model_is_known_by_its_weights_before_and_after_its_download(hub, find):
    settings = ModelSettings(library="transformers", model="a/b")
    hub.repositories["a/b"] = files = {"config.json": b"{}", "model.safetensors": b"one"}
    first = find(settings)
    assert (first.problem, first.to_download) == (None, 3)
    fetch(settings, first)
    assert (find(settings).digest, find(settings).to_download) == (first.digest, 0)
    files["README.md"] = b"A better page"
    fetch(settings, edited := find(settings))
    assert (edited.problem, edited.digest) == (None, first.digest)
    assert edited.revision != first.revision
    assert (edited.folder / "model.safetensors").read_bytes() == b"one"
    files["model.safetensors"] = b"two"
    assert find(settings).digest != first.digest


@pytest.mark.parametrize("only_half", [False, True])
def test_only_a_pipelines_fp16_files_are_fetched(only_half, files, hub, find):
    for name in [name for name in files if only_half and name.endswith("model.safetensors")]:
        del files[name]
    fetch(PIPELINE, before := find())
    assert weights_sent(hub) == sorted(f"a/b/{name}" for name in files if "fp16" in name)
    assert (find().digest, find().size) == (before.digest, before.size)


def test_what_stock_diffusers_has_cached_serves_offline(files, hub, find, monkeypatch):
    snapshot_download("a/b", allow_patterns=list(files_in(MINIATURE)))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    offline = find()
    assert (offline.problem, offline.to_download) == (None, 0)
    assert offline.digest == find(PIPELINE.changed(model=str(MINIATURE))).digest
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    assert (find().digest, find().to_download) == (offline.digest, 0)


def test_each_failure_names_its_cause(files, hub, find, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    hub.gated.add("a/b")
    assert "accept its terms" in find().problem
    assert "check its name" in find(PIPELINE.changed(model="a/unknown")).problem
    hub.gated.clear()
    hub.dropped.add("vae/diffusion_pytorch_model.fp16.safetensors")
    with pytest.raises(InputError, match="Run again to continue"):
        fetch(PIPELINE, find())
    with monkeypatch.context() as offline:
        offline.setattr(constants, "HF_HUB_OFFLINE", True)
        assert "--download-only" in find().problem
    for name in [name for name in files if name.startswith("text_encoder_2/model")]:
        files[name.replace("safetensors", "bin")] = files.pop(name)
    assert find().problem == "it has no safetensors weights in text_encoder_2/"


def test_download_only_fetches_the_models_and_runs_nothing(files, hub, tmp_path):
    execution = Execution(download_only=True)
    assert planned(tmp_path, ["sca"], "generator.model=a/b", execution=execution).carry_out()
    assert len(weights_sent(hub)) == 4 and not list(tmp_path.glob("*/fit"))


@pytest.mark.parametrize(
    ("file", "change"),
    [
        ("unet/config.json", {"time_cond_proj_dim": 256}),
        ("unet/config.json", {"in_channels": 17}),
        ("vae/config.json", {"latents_mean": [0.1] * 8}),
        ("scheduler/scheduler_config.json", {"_class_name": "EDMDPMSolverMultistepScheduler"}),
    ],
)
def test_a_pipeline_that_we_would_run_wrongly_is_refused(file, change, tmp_path):
    folder = shutil.copytree(MINIATURE, tmp_path / "model")
    (folder / file).write_text(json.dumps(json.loads((folder / file).read_text()) | change))
    assert "not supported" in locate_model(PIPELINE.changed(model=str(folder))).problem
