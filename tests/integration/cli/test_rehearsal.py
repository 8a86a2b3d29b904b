"""`reproduce table4` from end to end, on the publishers' own layouts with random weights.

Widths, tokenizers, schedulers and file lists are the real ones. Depth, size and steps are cut.
"""

import json
import os
import shutil
import subprocess
import sys

import diffusers
import pytest
import torch
import transformers

from benchmarks.datasets.aviary import draw_split
from benchmarks.reporting.records import read_records
from benchmarks.suites.config import as_toml
from tests.conftest import PHOTOS
from tests.helpers.hub import files_in
from tests.helpers.images import save

CHECKPOINTS = PHOTOS.parent / "checkpoints"
BRIEF = {"epochs": 0, "min_steps": 2, "batch_size": 2, "micro_batch": 2}
SMALL = {"generator": {"size": 64}, "sampling": {"steps": 4}}
SETTINGS = SMALL | {
    "fewshot": {"shots": 2},
    "pool": {"multiplier": 1, "floor": 2},
    "prompts": {"per_class": 1},
    "real-guidance": SMALL,
    "da-fusion": SMALL | {"steps_per_class": 1, "images_per_class": 1},
    "diff-mix": SMALL | {"tuning": {"training": BRIEF}},
    "sca": {
        "embedder": {"training": BRIEF, "backbone": {"size": 28}},
        "adapter": {"training": BRIEF, "check_concepts": False},
        "filter": {"clip": {"size": 32}},
    },
    "backbones": {"clip-vit-b16": {"training": BRIEF, "encoder": {"size": 32}}},
}


def repository(layout, listing, folder):
    """Every listed file. Those that we should never load hold nonsense."""
    shutil.copytree(CHECKPOINTS / layout, folder, copy_function=shutil.copyfile)
    index = json.loads((folder / "model_index.json").read_text())
    for part in (
        part for part in ("unet", "vae", "text_encoder", "text_encoder_2") if part in index
    ):
        library, name = index[part]
        config = json.loads((folder / part / "config.json").read_text())
        if library == "diffusers":
            cut = {"layers_per_block": 1, "transformer_layers_per_block": 1}
            config |= {key: cut[key] for key in cut.keys() & config.keys()}
            model = getattr(diffusers, name).from_config(config)
        else:
            config["num_hidden_layers"] = 2
            model = getattr(transformers, name)(transformers.CLIPTextConfig(**config))
        torch.nn.Module.half(model).save_pretrained(folder / part, variant="fp16")
        (folder / part / "config.json").write_text(json.dumps(config))
    made = files_in(folder)
    return {name: made.get(name, b"{}") for name in (CHECKPOINTS / listing).read_text().split()}


def write_waterbirds(root):
    birds, cub = draw_split("train", 4).subset(range(8)), root / "CUB_200_2011"
    moved, species = root / "waterbirds", ["001.Robin", "002.Gull"]
    files = [f"{species[label]}/{n}.jpg" for n, label in enumerate(birds.labels)]
    for file, picture in zip(files, birds.pictures, strict=True):
        for folder in (cub / "images", moved):
            save(picture.open(), folder / file)
    lists = {
        "classes.txt": species,
        "images.txt": files,
        "image_class_labels.txt": [label + 1 for label in birds.labels],
        "train_test_split.txt": [1, 1, 0, 0] * 2,
    }
    for name, values in lists.items():
        (cub / name).write_text("".join(f"{n} {value}\n" for n, value in enumerate(values, 1)))
    rows = (f"{files[n]},{n // 4},2,{n % 2}\n" for n in (2, 3, 6, 7))
    (moved / "metadata.csv").write_text("img_filename,y,split,place\n" + "".join(rows))


@pytest.mark.slow
@pytest.mark.skipif(not CHECKPOINTS.exists(), reason="needs the publishers' configurations")
def test_table4_runs_from_a_hub_and_then_offline(tiny, hub_model, request, tmp_path):
    writer = hub_model("transformers", "HuggingFaceTB/SmolLM2-135M-Instruct")
    hub = request.getfixturevalue("hub")
    torch.manual_seed(0)
    sd15 = repository("sd-1.5", "files-sd15.txt", tmp_path / "sd15")
    hub.repositories = {
        "stabilityai/stable-diffusion-xl-base-1.0": repository(
            "sdxl-base-1.0", "files-sdxl.txt", tmp_path / "sdxl"
        ),
        "stable-diffusion-v1-5/stable-diffusion-v1-5": sd15,
        "CompVis/stable-diffusion-v1-4": sd15,
        "facebook/dinov2-base": files_in(tiny["dinov2"]),
        "timm/vit_base_patch16_clip_224.openai": files_in(tiny["clip_vit"]),
        "Salesforce/blip2-opt-2.7b": files_in(tiny["blip2"]),
        "HuggingFaceTB/SmolLM2-1.7B-Instruct": files_in(writer),
    }
    write_waterbirds(tmp_path / "data")
    (tmp_path / "cut.toml").write_text(as_toml(SETTINGS | {"workers": 1}))

    def reproduce(*more, **variables):
        line = [sys.executable, "-m", "benchmarks", "reproduce", "table4", "--seeds", "0"]
        variables |= {"HF_ENDPOINT": hub.url, "HF_HUB_CACHE": str(tmp_path / "hub")}
        command = [*line, "--config", "cut.toml", *more]
        subprocess.run(command, cwd=tmp_path, env=os.environ | variables, check=True)

    reproduce("--out", "online")
    pipelines = [name for name in hub.sent if "stable-diffusion" in name and ".safe" in name]
    assert len(pipelines) == 10 and all(".fp16." in name for name in pipelines)
    hub.repositories.clear()
    reproduce("--out", "offline", "--in-process", HF_HUB_OFFLINE="1")
    online, offline = (
        {r.method: (r.metrics, r.curve) for r in read_records(tmp_path / out) if not r.error}
        for out in ("online", "offline")
    )
    assert online.keys() == {"vanilla", "real-guidance", "da-fusion", "diff-mix", "sca"}
    assert online == offline
