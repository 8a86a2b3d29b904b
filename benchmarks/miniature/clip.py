"""Pre-trains the miniature CLIP, in a folder that open_clip loads as `local-dir:`."""

import json
from pathlib import Path
from typing import Any

import open_clip
import torch
from safetensors.torch import save_file
from torch import Tensor

from benchmarks.miniature import corpus
from benchmarks.miniature.vocabulary import CONTEXT, build_tokenizer
from methods import hardware
from methods.data.images import square
from methods.data.pixels import to_pixels
from methods.muon import Muon
from methods.seeds import random_for
from methods.settings import Recipe
from methods.training import optimise

INPUT_SIZE = 64  # The stem reduces fourfold, which would lose a beak at 32.


def untrained_clip(out: Path, vision: dict[str, Any], width: int) -> Any:
    """Writes its configuration and tokenizer. `width` is the text tower's and the embeddings'."""
    tokenizer = build_tokenizer()
    tokenizer.save_pretrained(out)
    config = {
        "embed_dim": width,
        "vision_cfg": vision,
        "text_cfg": {
            "context_length": CONTEXT,
            "vocab_size": len(tokenizer),
            "hf_tokenizer_name": "miniature",  # Any name will do, since the folder has a tokenizer.
            "width": width,
            "heads": 2,
            "layers": 2,
        },
    }
    preprocess = {"mean": [0.5] * 3, "std": [0.5] * 3}
    (out / "open_clip_config.json").write_text(
        json.dumps({"model_cfg": config, "preprocess_cfg": preprocess}, indent=2)
    )
    torch.manual_seed(0)
    return open_clip.create_model(f"local-dir:{out}", load_weights=False, device=hardware.device())


def save_clip(model: Any, out: Path) -> None:
    save_file(model.half().state_dict(), out / "open_clip_model.safetensors")


def train_clip(out: Path, *, recipe: Recipe) -> None:
    vision = {
        "timm_model_name": "resnet10t",
        "timm_model_kwargs": {"channels": [24, 48, 96, 128], "stem_width": 16},
        "image_size": INPUT_SIZE,
    }
    model = untrained_clip(out, vision, width=64)
    tokenize = open_clip.get_tokenizer(f"local-dir:{out}")
    contrast = open_clip.ClipLoss()

    def loss_at(step: int, _: slice) -> Tensor:
        rng = random_for("CLIP captions", step)
        birds = corpus.birds(step * recipe.batch_size, recipe.batch_size)
        pixels = to_pixels([square(bird.open(), INPUT_SIZE) for bird in birds]) * 2 - 1
        tokens = tokenize([corpus.caption(bird, rng) for bird in birds]).to(pixels.device)
        images, texts = model.encode_image(pixels, True), model.encode_text(tokens, True)
        return contrast(images, texts, model.logit_scale.exp())

    optimiser = Muon(model.train(), recipe, model.parameters())
    optimise("CLIP", model, loss_at, recipe, steps=recipe.min_steps, seed=0, optimiser=optimiser)
    save_clip(model, out)
