"""The measures of pools, and the commands behind the paper's tables."""

import pickle
import shutil
from functools import partial

import numpy as np
import pytest
import torch

from benchmarks.engine.spec import Output
from benchmarks.reporting.recording import make_record
from benchmarks.stages import dreamsim as wrapper
from benchmarks.stages import quality, specs
from benchmarks.stages.expert import Expert
from benchmarks.stages.outputs import MEASURED
from benchmarks.suites.quality import QualitySettings, unavailable
from methods.data.images import Category, ImageFile
from methods.data.pools import write_pool
from methods.settings import EncoderSettings
from tests.helpers.images import pool_image
from tests.helpers.plans import planned


@pytest.mark.parametrize(
    ("rows", "score"),
    [([[1, 2]] * 3, 1), (np.eye(4) * 3, 4), ([[1, 0], [0.5, 0.75**0.5]], 1.754765)],
)
def test_vendi(rows, score, tmp_path, monkeypatch):
    write_pool(tmp_path, [pool_image(0)])
    monkeypatch.setattr(quality, "load_encoder", lambda settings: None)
    monkeypatch.setattr(quality, "encode", lambda *given: torch.tensor(rows))
    quality.vendi(tmp_path, specs.Vendi(sample=Output(tmp_path, 1), model=None))
    assert MEASURED.read(tmp_path)["vendi"] == pytest.approx(score)


def test_the_suite_measures_what_it_can_and_says_why_not_the_rest(tmp_path):
    settings = (f"quality.vendi.model={tmp_path}", "quality.protocol=conventional", "pool.floor=2")
    run = planned(tmp_path, ["copies", "diff-mix", "sca"], *settings, suite="quality")
    for trial in run.trials:
        trial.result.run_here()
    copies, mixed, sca = (make_record(trial, run.plan) for trial in run.trials)
    assert copies.metrics["traits"] > 90 and sca.metrics["habitat"] > 70
    assert (
        0 < sca.metrics["clip_t"] < 1
        and -1 < sca.metrics["background"] < sca.metrics["subject"] < 1
    )
    assert sum(sca.classes["kept"]) < sca.settings["quality"]["images"] == 60
    assert (
        set(sca.unavailable) == {"dreamsim", "vendi"} and str(tmp_path) in sca.unavailable["vendi"]
    )
    assert (
        "two classes" in mixed.unavailable["clip_t"]
        and "no prompts" in copies.unavailable["clip_t"]
    )
    assert sca.metrics["vendi"] is None and sca.metrics["gen_top1"] <= sca.metrics["gen_top5"]
    assert "train" not in sca.cost["seconds"]  # the expert's


def test_the_parts_of_a_bird_make_up_its_picture(birds):
    bird = birds.pictures[0]
    whole, alone, empty = (
        np.asarray(p.open()) for p in (bird, bird.only("subject"), bird.only("background"))
    )
    on_bird, off_bird = ((whole == part).all(2) for part in (alone, empty))
    assert on_bird.mean() > 0.1 and off_bird.mean() > 0.5 and (on_bird | off_bird).mean() > 0.8


def test_an_imagenet_expert_is_mapped_to_the_dogs(hub_model, real_data):
    folders = sorted(real_data("layouts/stanford-dogs/Images").iterdir())
    classes = [Category("no such dog", "dog"), *(Category("", "dog", code=f.name) for f in folders)]
    model = hub_model("timm", "timm/resnet18.a1_in1k")
    expert = Expert(EncoderSettings(library="timm", model=model, size=160), classes)
    files = [(label, file) for label, f in enumerate(folders, 1) for file in f.iterdir()]
    guesses = expert.logits([ImageFile(file, "").open() for _, file in files]).argmax(1)
    assert expert.outputs[0] == -1 and np.mean(guesses.numpy() == [n for n, _ in files]) > 0.8


def test_dreamsim_that_cannot_be_fetched_is_a_reason(tmp_path, monkeypatch):
    def refuse(**request):
        raise OSError("no route")

    monkeypatch.setattr(torch.hub, "download_url_to_file", refuse)
    assert "no route" in unavailable(QualitySettings(dreamsim=tmp_path), fetch=True)["dreamsim"]


def test_dreamsim_loads_on_a_first_run_and_unpickles_no_code(
    birds, tmp_path, tmp_path_factory, monkeypatch
):
    import dreamsim.feature_extraction as parts
    from dreamsim.model import PerceptualModel, dreamsim_args
    from peft import LoraConfig, get_peft_model

    tiny = partial(
        parts.vision_transformer.VisionTransformer, embed_dim=12, num_heads=2, qkv_bias=True
    )
    # Only the networks' size and the downloads are replaced.
    for module in (parts.vision_transformer, parts.load_clip_as_dino, parts.load_open_clip_as_dino):
        monkeypatch.setattr(module, "vit_base", tiny)
    for name in ("clip", "open_clip"):
        (model := tiny()).pos_drop = torch.nn.LayerNorm(12)
        weights = model.state_dict() | {"proj": torch.randn(12, 4)}
        torch.save({"state_dict": weights}, tmp_path / f"{name}_vitb16_pretrain.pth.tar")
    layers = (
        *(f"mlp.{n}.{kind}" for n in "024" for kind in ("weight", "bias")),
        "last_layer.weight",
    )
    head = {f"module.head.{name}": torch.zeros(1) for name in layers}
    torch.save({"student": head}, tmp_path / "dino_vitb16_pretrain.pth")
    torch.save(tiny(patch_size=16).state_dict(), dino := tmp_path / "dino.pth")
    with monkeypatch.context() as building:
        building.setattr(torch.hub, "load", lambda *names: tiny())
        building.setattr(torch.hub, "set_dir", lambda folder: None)
        ensemble = PerceptualModel(
            **dreamsim_args["model_config"]["ensemble"], device="cpu", load_dir=tmp_path
        )
    get_peft_model(ensemble, LoraConfig(target_modules=["qkv"])).save_pretrained(
        tmp_path / "ensemble_lora"
    )
    archive = shutil.make_archive(str(tmp_path_factory.mktemp("zip") / "all"), "zip", tmp_path)

    def download(url, dst, *others, **options):
        shutil.copyfile(dino if url == wrapper.DINO else archive, dst)

    monkeypatch.setattr(torch.hub, "download_url_to_file", download)
    images, before = [bird.open() for bird in birds.pictures[:7:6]], torch.hub.get_dir()
    same, other = wrapper.load_dreamsim(tmp_path / "first")(images, images[:1] * 2).tolist()
    assert same == pytest.approx(0, abs=1e-5) and other > 1e-3 and torch.hub.get_dir() == before
    torch.save({"a function": shutil.copyfile}, dino)
    with pytest.raises(pickle.UnpicklingError):
        wrapper.load_dreamsim(tmp_path / "second")
