"""What each library needs to find in a model's folder. Weights are safetensors, never pickles."""

import json
import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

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
PARTS = ("unet", "vae", "text_encoder", "text_encoder_2")
READ_FOLDERS = (*PARTS, "tokenizer", "tokenizer_2", "scheduler")
"""A pipeline's other folders, such as a second VAE's or a safety checker's, are never read."""
# Repositories hold other formats and precisions too, which these patterns leave out.
_WEIGHTS = {
    "timm": ["model.safetensors", "open_clip_model.safetensors"],
    "transformers": ["model.safetensors", "model-*-of-*.safetensors"],
    "open_clip": ["open_clip_model.safetensors"],
}
_PART_WEIGHTS = re.compile(r"(\w+)/\w*model(\.fp16)?(?:-\d+-of-\d+)?(\.fp16)?\.safetensors")
NO_CODE = {"trust_remote_code": False}
"""Without this, transformers asks at the terminal whether to run a repository's code."""
SMALL_FILES = ["*.json", "*.txt", "*.jinja", "*.model"]
CONFIGURATIONS = [
    *("*config*.json", "*index.json", "*token*.json", "vocab.*", "merges.txt", "*.model"),
    *("*.jinja", "chat_template.json"),
]
"""Those of the small files that a library reads. A licence or a table of results is not one."""


def files_of(folder: Path) -> list[str]:
    """The names of the visible files below it, with `/` between folders."""
    # `**` does not follow links, and a pipeline's parts may be links.
    paths = {path for depth in ("*", "**") for path in folder.glob(f"{depth}/*") if path.is_file()}
    names = (path.relative_to(folder).as_posix() for path in paths)
    return sorted(name for name in names if "/." not in f"/{name}")


def weights_among(names: Collection[str], model: ModelSettings, half: bool) -> list[str]:
    """The files that hold its weights. With `half`, a pipeline's fp16 ones where there are any."""
    if model.library in PIPELINES:
        return [name for part in PARTS for name in _part_weights(names, part, half)]
    patterns = model.files if model.library == "files" else _WEIGHTS[model.library]
    return [name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns)]


def _part_weights(names: Collection[str], part: str, half: bool) -> list[str]:
    found = [match for match in map(_PART_WEIGHTS.fullmatch, names) if match and match[1] == part]
    halves = [match[0] for match in found if match[2] or match[3]]
    wholes = [match[0] for match in found if match[0] not in halves]
    return (halves or wholes) if half else (wholes or halves)


def needs_half(names: Collection[str]) -> bool:
    """Whether a pipeline with these files loads its fp16 ones, for lack of some of the others."""
    return any(".fp16" in name for part in PARTS for name in _part_weights(names, part, False))


def pipeline_class(folder: Path) -> str:
    return str(_configuration(folder / INDEXES["diffusers"]).get("_class_name"))


def _configuration(file: Path) -> dict[str, Any]:
    return dict(json.loads(file.read_bytes()))


def wrong_kind(folder: Path, library: str) -> str | None:
    """Why this is not a model that we can run with that library, if it is not."""
    if library in INDEXES and not (folder / INDEXES[library]).is_file():
        return f"it has no {INDEXES[library]}, so it is not a {library} model"
    try:
        return _wrong_pipeline(folder, library) if library in PIPELINES else None
    except FileNotFoundError as error:
        return f"it has no {Path(error.filename).relative_to(folder).as_posix()}"
    except (ValueError, TypeError) as error:
        return f"one of its configurations is damaged ({error})"


def _wrong_pipeline(folder: Path, library: str) -> str | None:
    """Some pipelines have SDXL's layout, and need steps that our sampler and training lack."""
    if (name := pipeline_class(folder)) not in PIPELINES[library]:
        return f"it is a {name}, and not a {' or a '.join(PIPELINES[library])}"
    unet, vae = (_configuration(folder / part / "config.json") for part in ("unet", "vae"))
    scheduler = _configuration(folder / "scheduler/scheduler_config.json")
    takes_more = unet.get("in_channels", 4) != vae.get("latent_channels", 4)
    unsupported = {
        "is given the guidance scale (time_cond_proj_dim)": unet.get("time_cond_proj_dim"),
        "shifts or standardises its latents": vae.get("latents_mean") or vae.get("shift_factor"),
        "has an EDM or flow schedule": re.match("EDM|Flow", scheduler.get("_class_name", "")),
        "predicts the clean image": scheduler.get("prediction_type") == "sample",
        "takes more than latents, as for inpainting": takes_more and library == "diffusers",
    }
    reason = next((reason for reason, applies in unsupported.items() if applies), None)
    return reason and f"it {reason}, which is not supported"


def lacking(folder: Path, names: Collection[str], model: ModelSettings) -> str | None:
    """Which weights or tokenizers are not among the `names` of its files, if any."""
    if model.library == "files":
        missing = (file for file in model.files if not any(fnmatchcase(n, file) for n in names))
        return next((f"it has no {name}" for name in missing), None)
    if model.library not in PIPELINES:
        has_weights = weights_among(names, model, half=False)
        return None if has_weights else f"it has no {_WEIGHTS[model.library][0]}"
    encoders = PARTS[2:] if "XL" in pipeline_class(folder) else PARTS[2:3]
    for part in ("unet", "vae", *encoders):
        if not _part_weights(names, part, half=False):
            return f"it has no safetensors weights in {part}/"
    for part in (name.replace("text_encoder", "tokenizer") for name in encoders):
        if not {f"{part}/tokenizer.json", f"{part}/vocab.json"}.intersection(names):
            return f"it has no vocabulary in {part}/"
    return None
