"""What each library needs to find in a model's folder. Weights are safetensors, never pickles."""

import json
from pathlib import Path

PIPELINES = {
    "StableDiffusionXLPipeline": ("text_encoder", "text_encoder_2"),
    "StableDiffusionPipeline": ("text_encoder",),
}
INDEXES = {
    "diffusers": "model_index.json",
    "timm": "config.json",
    "transformers": "config.json",
    "open_clip": "open_clip_config.json",
}
# Repositories hold other formats and precisions too, which these patterns leave out.
_WHOLE_OR_SHARDS = ("model.safetensors", "model-*-of-*.safetensors")
WEIGHTS = {
    "diffusers": [
        f"{part}/*{name}"
        for part in ("unet", "vae", "text_encoder", "text_encoder_2")
        for name in _WHOLE_OR_SHARDS
    ],
    "timm": ["model.safetensors", "open_clip_model.safetensors"],
    "transformers": [*_WHOLE_OR_SHARDS],
    "open_clip": ["open_clip_model.safetensors"],
}
SMALL_FILES = ["*.json", "*.txt", "*.jinja", "*.model"]


def pipeline_class(folder: Path) -> str:
    return str(json.loads((folder / INDEXES["diffusers"]).read_bytes()).get("_class_name"))


def variant_in(folder: Path) -> str | None:
    """Many people download only a pipeline's half-precision files."""
    return None if _has(folder / "unet", [f"*{name}" for name in _WHOLE_OR_SHARDS]) else "fp16"


def wrong_kind(folder: Path, library: str) -> str | None:
    """Why this is not a model that we can load with that library, if it is not."""
    if not (folder / INDEXES[library]).is_file():
        return f"it has no {INDEXES[library]}, so it is not a {library} model"
    if library == "diffusers" and (name := pipeline_class(folder)) not in PIPELINES:
        return f"it is a {name}, and only {' and '.join(PIPELINES)} are supported"
    return None


def lacking(folder: Path, library: str) -> str | None:
    """Which weights or tokenizers the folder lacks, if any."""
    if library != "diffusers":
        return None if _has(folder, WEIGHTS[library]) else f"it has no {WEIGHTS[library][0]}"
    encoders = PIPELINES[pipeline_class(folder)]
    for part in ("unet", "vae", *encoders):
        if not _has(folder / part, ["*.safetensors"]):
            return f"it has no safetensors weights in {part}/"
    for part in (name.replace("text_encoder", "tokenizer") for name in encoders):
        if not _has(folder / part, ["tokenizer.json", "vocab.json"]):
            return f"it has no vocabulary in {part}/"
    return None


def _has(folder: Path, patterns: list[str]) -> bool:
    return any(any(folder.glob(pattern)) for pattern in patterns)
