"""What each library needs to find in a model's folder. Weights are safetensors, never pickles."""

import json
from pathlib import Path

from methods.settings import ModelSettings

PIPELINES = {
    "diffusers": ("StableDiffusionXLPipeline", "StableDiffusionPipeline"),
    "instruct_pix2pix": ("StableDiffusionInstructPix2PixPipeline",),
}
INDEXES = {
    **dict.fromkeys(PIPELINES, "model_index.json"),
    "timm": "config.json",
    "transformers": "config.json",
    "open_clip": "open_clip_config.json",
}
# Repositories hold other formats and precisions too, which these patterns leave out.
_WHOLE_OR_SHARDS = ("model.safetensors", "model-*-of-*.safetensors")
_PARTS = ("unet", "vae", "text_encoder", "text_encoder_2")
_WEIGHTS = {
    **{kind: [f"{p}/*{name}" for p in _PARTS for name in _WHOLE_OR_SHARDS] for kind in PIPELINES},
    "timm": ["model.safetensors", "open_clip_model.safetensors"],
    "transformers": [*_WHOLE_OR_SHARDS],
    "open_clip": ["open_clip_model.safetensors"],
}
NO_CODE = {"trust_remote_code": False}
"""Without this, transformers asks at the terminal whether to run a repository's code."""
SMALL_FILES = ["*.json", "*.txt", "*.jinja", "*.model"]
CONFIGURATIONS = [
    *("*config*.json", "*index.json", "*token*.json", "vocab.*", "merges.txt", "*.model"),
    *("*.jinja", "chat_template.json"),
]
"""Those of the small files that a library reads. A licence or a table of results is not one."""


def weights_of(model: ModelSettings) -> list[str]:
    return list(model.files) if model.library == "files" else _WEIGHTS[model.library]


def pipeline_class(folder: Path) -> str:
    return str(json.loads((folder / INDEXES["diffusers"]).read_bytes()).get("_class_name"))


def variant_in(folder: Path) -> str | None:
    """Many people download only a pipeline's half-precision files."""
    return None if _has(folder / "unet", [f"*{name}" for name in _WHOLE_OR_SHARDS]) else "fp16"


def wrong_kind(folder: Path, library: str) -> str | None:
    """Why this is not a model that we can load with that library, if it is not."""
    if library in INDEXES and not (folder / INDEXES[library]).is_file():
        return f"it has no {INDEXES[library]}, so it is not a {library} model"
    if library in PIPELINES and (name := pipeline_class(folder)) not in PIPELINES[library]:
        return f"it is a {name}, and not a {' or a '.join(PIPELINES[library])}"
    return None


def lacking(folder: Path, model: ModelSettings) -> str | None:
    """Which weights or tokenizers the folder lacks, if any."""
    weights = weights_of(model)
    if model.library == "files":
        return next((f"it has no {name}" for name in weights if not _has(folder, [name])), None)
    if model.library not in PIPELINES:
        return None if _has(folder, weights) else f"it has no {weights[0]}"
    encoders = _PARTS[2:] if "XL" in pipeline_class(folder) else _PARTS[2:3]
    for part in ("unet", "vae", *encoders):
        if not _has(folder / part, ["*.safetensors"]):
            return f"it has no safetensors weights in {part}/"
    for part in (name.replace("text_encoder", "tokenizer") for name in encoders):
        if not _has(folder / part, ["tokenizer.json", "vocab.json"]):
            return f"it has no vocabulary in {part}/"
    return None


def _has(folder: Path, patterns: list[str]) -> bool:
    return any(any(folder.glob(pattern)) for pattern in patterns)
