"""Turns a model's name into a local folder and a digest of its weights, before any work starts."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from benchmarks.engine.code import digest
from benchmarks.engine.contents import Contents
from methods.errors import InputError
from methods.model_files import (
    CONFIGURATIONS,
    PIPELINES,
    READ_FOLDERS,
    SMALL_FILES,
    files_of,
    lacking,
    needs_half,
    weights_among,
    wrong_kind,
)
from methods.settings import ModelSettings

SHIPPED = Path(__file__).parents[1] / "miniature" / "weights"
MINIATURES = (
    "miniature-sdxl",
    "miniature-clip",
    "aviary-judge",
    "random-qwen",
    "random-clip-vit",
    "random-dinov2",
)


@dataclass(frozen=True)
class Model:
    folder: Path
    revision: str = ""
    """Its commit on the hub, or else its digest."""
    on_hub: bool = False
    to_download: int = 0
    """Bytes."""
    problem: str | None = None
    """Why it could not be found or downloaded."""
    size: int = 0
    """The bytes of its weights, as they are loaded."""
    weights: tuple[str, ...] = ()
    """The names of the files that hold them."""
    digest: str = ""
    """Covers its weights and configuration, wherever they are and before any download."""
    on_the_way: Mapping[str, str] = field(default_factory=dict)
    """The digest of each file that is still to download."""


class Models:
    """Problems are collected and not raised, so that a user hears of all of them at once."""

    def __init__(self, contents: Contents) -> None:
        self.contents = contents
        self.found: dict[ModelSettings, Model] = {}

    def find(self, settings: ModelSettings) -> Model:
        key = ModelSettings(**settings.model_dump(include=set(ModelSettings.model_fields)))
        if key not in self.found:
            model = locate_model(key)
            self.found[key] = model if model.problem else self._with_digest(model, key.library)
        return self.found[key]

    def _with_digest(self, model: Model, library: str) -> Model:
        # We cannot know which small files a method reads by itself.
        patterns = SMALL_FILES if library == "files" else CONFIGURATIONS
        if not model.on_hub:  # In the hub's folder, other programs may put weights of their own.
            patterns = [*patterns, "*.safetensors"]

        def is_read(name: str) -> bool:
            folder, _, file = name.rpartition("/")
            if library in PIPELINES and folder and folder not in READ_FOLDERS:
                return False
            return name in model.weights or any(fnmatchcase(file, pattern) for pattern in patterns)

        # The hub's files are links, so after a new commit the same weights are not read again.
        names = filter(is_read, files_of(model.folder))
        files = {name: (model.folder / name).resolve() for name in names}
        try:
            digests = dict(zip(files, self.contents.of_files(list(files.values())), strict=True))
        except InputError as error:
            return replace(model, problem=str(error))
        whole = digest(repr(sorted({**digests, **model.on_the_way}.items())))
        size = model.to_download + sum(files[n].stat().st_size for n in model.weights if n in files)
        if needs_half(model.weights):  # They are read into float32 first.
            size *= 2
        return replace(model, size=size, digest=whole, revision=model.revision or whole)


def locate_model(settings: ModelSettings) -> Model:
    name, library = settings.model, settings.library
    folder = SHIPPED / name if name in MINIATURES else Path(name).expanduser().resolve()
    if folder.is_dir():
        names = files_of(folder)
        problem = wrong_kind(folder, library) or lacking(folder, names, settings)
        weights = weights_among(names, settings, needs_half(names))
        return Model(folder, problem=problem, weights=tuple(weights))
    if folder.exists():
        return Model(folder, problem=f"it is a file, and not a {library} model's folder")
    from benchmarks.engine import hub  # It is slow to import.

    try:
        folder, names = hub.look_up(name, settings.revision)
        if problem := wrong_kind(folder, library) or lacking(folder, names, settings):
            return Model(folder, problem=problem)
        # The fp16 files are half the download, unless the whole ones are here already.
        weights = weights_among(names, settings, half=False)
        if needs_half(names) or not all((folder / file).exists() for file in weights):
            weights = weights_among(names, settings, half=True)
        to_download, on_the_way = hub.still_to_download(name, folder, weights)
    except Exception as error:  # The hub's client passes on its HTTP library's errors as they are.
        cause = hub.explained(error, name)
        return Model(folder, problem=f"it is no folder, and the hub did not give it ({cause})")
    return Model(
        folder, folder.name, True, to_download, weights=tuple(weights), on_the_way=on_the_way
    )


def fetch(settings: ModelSettings, model: Model) -> None:
    if model.to_download:
        from benchmarks.engine import hub

        try:
            hub.download(settings.model, model.weights, model.revision)
        except Exception as error:  # As above, a dropped connection is no OSError.
            cause = hub.explained(error, settings.model)
            raise InputError(
                f"Downloading '{settings.model}' failed ({cause}). Run again to continue."
            ) from error
