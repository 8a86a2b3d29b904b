"""Turns a model's name into a local folder and a revision, before any work starts."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.graph.code import digest
from benchmarks.graph.digests import FileDigests
from methods.errors import InputError
from methods.settings import ModelSettings

SHIPPED = Path(__file__).parents[1] / "miniature" / "weights"
MINIATURES = ("miniature-sdxl", "miniature-clip", "aviary-judge")

# Safetensors only, and not the other formats and precisions that repositories also hold.
HUB_FILES = {
    "diffusers": [
        *("model_index.json", "scheduler/*", "tokenizer*/*"),
        *(
            f"{part}/{file}"
            for part in ("unet", "vae", "text_encoder", "text_encoder_2")
            for file in ("config.json", "*model.safetensors")
        ),
    ],
    "timm": ["config.json", "model.safetensors"],
    "transformers": ["*.json", "model*.safetensors"],
    "open_clip": ["*.json", "*.txt", "open_clip_model.safetensors"],
}
MARKERS = {
    "diffusers": "model_index.json",
    "timm": "config.json",
    "transformers": "config.json",
    "open_clip": "open_clip_config.json",
}


@dataclass(frozen=True)
class Model:
    folder: Path
    revision: str


class Models:
    def __init__(self, digests: FileDigests) -> None:
        self.digests = digests
        self.found: dict[tuple[str, str], Model] = {}

    def find(self, settings: ModelSettings) -> Model:
        name, library = key = settings.model, settings.library
        if key not in self.found:
            folder = SHIPPED / name if name in MINIATURES else Path(name).expanduser().resolve()
            model = self.in_folder(folder) if folder.is_dir() else _download(name, library)
            if not (model.folder / MARKERS[library]).is_file():
                raise InputError(
                    f"'{name}' is not a {library} model: it has no {MARKERS[library]}. "
                    "Check the `model` and `library` settings."
                )
            self.found[key] = model
        return self.found[key]

    def in_folder(self, folder: Path) -> Model:
        names = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
        names = [name for name in names if not any(part.startswith(".") for part in name.parts)]
        digests = self.digests.of([folder / name for name in names])
        return Model(folder, digest(repr([[name.as_posix() for name in names], digests])))


def _download(name: str, library: str) -> Model:
    from huggingface_hub import snapshot_download
    from tqdm import tqdm

    class Bar(tqdm):
        """Shows only for a download that is worth waiting for."""

        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"delay": 3, "leave": False, "disable": None})

    try:
        folder = Path(snapshot_download(name, allow_patterns=HUB_FILES[library], tqdm_class=Bar))
    except (OSError, ValueError) as error:
        raise InputError(
            f"The model '{name}' is not a folder, and could not be downloaded "
            f"({str(error).strip().splitlines()[0]}). Correct the name, or point the `model` "
            "setting at a local copy."
        ) from error
    return Model(folder, revision=folder.name)
