"""Turns a model's name into a local folder and a digest of its weights, before any work starts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from benchmarks.engine.code import digest
from benchmarks.engine.contents import Contents
from methods.errors import InputError
from methods.model_files import CONFIGURATIONS, SMALL_FILES, lacking, weights_of, wrong_kind
from methods.settings import ModelSettings

SHIPPED = Path(__file__).parents[1] / "miniature" / "weights"
MINIATURES = ("miniature-sdxl", "miniature-clip", "aviary-judge", "random-qwen")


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
    """The bytes of its weights."""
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
            model, weights = locate_model(key), weights_of(key)
            if not model.problem:
                # We cannot know which small files a method reads by itself.
                small = SMALL_FILES if key.library == "files" else CONFIGURATIONS
                model = self._with_digest(model, weights, small)
            files = {path for name in weights for path in model.folder.glob(name)}
            size = model.to_download + sum(path.stat().st_size for path in files)
            self.found[key] = replace(model, size=size)
        return self.found[key]

    def _with_digest(self, model: Model, weights: Sequence[str], small: Sequence[str]) -> Model:
        # In the hub's folder, other programs may put weights that we never load.
        anywhere = small if model.on_hub else [*small, "*.safetensors"]
        # `**` does not follow links, and a pipeline's parts may be links.
        patterns = [*weights, *(f"{depth}/{name}" for depth in ("*", "**") for name in anywhere)]
        paths = {path for pattern in patterns for path in model.folder.glob(pattern)}
        named = {path.relative_to(model.folder).as_posix(): path for path in paths}
        named = {name: path for name, path in named.items() if "/." not in f"/{name}"}
        # The hub's files are links, so after a new commit the same weights are not read again.
        files = {name: path.resolve() for name, path in named.items() if path.is_file()}
        try:
            digests = dict(zip(files, self.contents.of_files(list(files.values())), strict=True))
        except InputError as error:
            return replace(model, problem=str(error))
        whole = digest(repr(sorted({**digests, **model.on_the_way}.items())))
        return replace(model, digest=whole, revision=model.revision or whole)


def locate_model(settings: ModelSettings) -> Model:
    name, library = settings.model, settings.library
    folder = SHIPPED / name if name in MINIATURES else Path(name).expanduser().resolve()
    if folder.is_dir():
        return Model(folder, problem=wrong_kind(folder, library) or lacking(folder, settings))
    if folder.exists():
        return Model(folder, problem=f"it is a file, and not a {library} model's folder")
    from benchmarks.engine import hub  # It is slow to import.

    try:
        folder, to_download, on_the_way = hub.look_up(name, weights_of(settings), settings.revision)
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0].removeprefix("Got: ").rstrip(".")
        return Model(folder, problem=f"it is no folder, and the hub did not give it ({cause})")
    problem = wrong_kind(folder, library) or (None if to_download else lacking(folder, settings))
    return Model(folder, folder.name, True, to_download, problem, on_the_way=on_the_way)


def fetch(settings: ModelSettings, model: Model) -> None:
    if model.to_download:
        from benchmarks.engine import hub

        try:
            hub.download(settings.model, weights_of(settings), model.revision)
        except OSError as error:
            raise InputError(
                f"Downloading '{settings.model}' failed ({error}). Run again to continue."
            ) from error
