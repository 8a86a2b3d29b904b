"""Turns a model's name into a local folder and a revision, before any work starts."""

from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.graph.code import digest
from benchmarks.graph.digests import FileFacts, file_digest
from methods.errors import InputError
from methods.model_files import SMALL_FILES, lacking, weights_of, wrong_kind
from methods.settings import ModelSettings

SHIPPED = Path(__file__).parents[1] / "miniature" / "weights"
MINIATURES = ("miniature-sdxl", "miniature-clip", "aviary-judge", "random-qwen")


@dataclass(frozen=True)
class Model:
    folder: Path
    revision: str = ""
    on_hub: bool = False
    to_download: int = 0
    """Bytes."""
    problem: str | None = None
    """Why it cannot be had."""
    size: int = 0
    """Of its weights, in bytes."""


class Models:
    """Problems are collected and not raised, so that a user hears of all of them at once."""

    def __init__(self, cache: Path) -> None:
        self.digests = FileFacts(cache, "model_files", file_digest)
        self.found: dict[ModelSettings, Model] = {}

    def find(self, settings: ModelSettings) -> Model:
        key = ModelSettings(**settings.model_dump(include=set(ModelSettings.model_fields)))
        if key not in self.found:
            model = locate_model(key)
            if not (model.on_hub or model.problem):
                model = self.in_folder(model.folder)
            files = {path for name in weights_of(key) for path in model.folder.glob(name)}
            size = model.to_download + sum(path.stat().st_size for path in files)
            self.found[key] = replace(model, size=size)
        return self.found[key]

    def in_folder(self, folder: Path) -> Model:
        files = {path for name in (*SMALL_FILES, "*.safetensors") for path in folder.rglob(name)}
        names = sorted(path.relative_to(folder) for path in files if path.is_file())
        names = [name for name in names if not any(part.startswith(".") for part in name.parts)]
        digests = self.digests.of([folder / name for name in names])
        if errors := [error for error in digests if isinstance(error, OSError)]:
            return Model(folder, problem=f"{errors[0].filename}: {errors[0].strerror}")
        return Model(folder, digest(repr([[name.as_posix() for name in names], digests])))


def locate_model(settings: ModelSettings) -> Model:
    name, library = settings.model, settings.library
    folder = SHIPPED / name if name in MINIATURES else Path(name).expanduser().resolve()
    if folder.is_dir():
        return Model(folder, problem=wrong_kind(folder, library) or lacking(folder, settings))
    if folder.exists():
        return Model(folder, problem=f"it is a file, and not a {library} model's folder")
    from benchmarks.graph import hub  # slow to import

    try:
        folder, to_download = hub.look_up(name, weights_of(settings), settings.revision)
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0].removeprefix("Got: ").rstrip(".")
        return Model(folder, problem=f"it is no folder, and the hub did not give it ({cause})")
    problem = wrong_kind(folder, library) or (None if to_download else lacking(folder, settings))
    return Model(folder, folder.name, True, to_download, problem)


def fetch(settings: ModelSettings, model: Model) -> None:
    if model.to_download:
        from benchmarks.graph import hub

        try:
            hub.download(settings.model, weights_of(settings), model.revision)
        except OSError as error:
            raise InputError(
                f"Downloading '{settings.model}' failed ({error}). Run again to continue."
            ) from error
