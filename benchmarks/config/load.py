"""Builds a run's settings: defaults, then the dataset's, the profile, a file, and `--set`."""

import json
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

from pydantic import BaseModel, PositiveInt, ValidationError, create_model

from benchmarks.classifier.settings import ClassifierSettings
from benchmarks.suites.settings import LongTail, PoolSettings
from methods import registry
from methods.errors import InputError, choose, nearest, plain
from methods.settings import GeneratorSettings, Recipe, Sampling, Settings
from methods.workspace import Precision

PROFILES = Path(__file__).with_name("profiles")
Tree = dict[str, Any]


class Config(Settings):
    """The harness's settings. Each registered method adds a table under its own name."""

    precision: Precision = "auto"
    workers: PositiveInt | None = None
    """Stages that run at once."""
    test_images_per_class: PositiveInt | None = None
    longtail: LongTail
    pool: PoolSettings = PoolSettings()
    generator: GeneratorSettings
    tuning: Recipe | None = None
    """If set, the whole generator is first tuned on the training split, for all methods."""
    sampling: Sampling = Sampling()
    backbone: str
    backbones: dict[str, ClassifierSettings]
    rebalance_views: PositiveInt = 4
    """Augmented views of each image whose features the re-balancers train on."""

    def of(self, entry: registry.Entry) -> Settings:
        settings: Settings = getattr(self, entry.name)
        return settings


def profiles() -> dict[str, Tree]:
    return {path.stem: _read(path) for path in sorted(PROFILES.glob("*.toml"))}


def find_profile(name: str) -> str:
    return choose("profile", name, profiles())


def load_config(
    profile: str, longtail: LongTail, file: Path | None = None, assignments: Sequence[str] = ()
) -> Config:
    methods = {entry.name: entry.settings_class() for entry in registry.entries()}
    tables: Tree = {name: (settings, settings()) for name, settings in methods.items()}
    model = create_model("Config", __base__=Config, **tables)
    # Defaults are spelled out, so that setting one field of a table keeps the table's others.
    tree = {name: settings().model_dump() for name, settings in methods.items()}
    tree["longtail"] = longtail.model_dump()
    layers = [*_profile_layers(profile), _read(file) if file else {}, *map(_parse, assignments)]
    for layer in layers:
        tree = _merge(tree, _respell(layer, model, tree))
    # A table for a backbone that no layer defines is a misspelling, and not a new backbone.
    tables = tree["backbones"] if isinstance(tree["backbones"], dict) else {}
    defined = [
        name for name, table in tables.items() if isinstance(table, dict) and "encoder" in table
    ]
    for name in tables.keys() - defined:
        raise _unknown(f"backbones.{name}", [f"backbones.{known}" for known in defined])
    try:
        # Strictly, or `true` would pass for 1; as JSON, so that lists still pass for tuples.
        return model.model_validate_json(json.dumps(tree, default=str), strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        key, problem = ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
        given = "" if isinstance(first["input"], dict) else f" It is {first['input']!r}."
        raise InputError(f"The setting '{key}' is wrong: {problem}.{given}") from None


def _unknown(key: str, valid: Sequence[str]) -> InputError:
    return InputError(f"Unknown setting '{key}'. Did you mean '{nearest(key, valid)}'?")


def _profile_layers(name: str) -> list[Tree]:
    layer = profiles()[name]
    del layer["summary"]
    return [*_profile_layers(layer.pop("extends")), layer] if "extends" in layer else [layer]


def _read(path: Path) -> Tree:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as TOML in UTF-8: {error}.") from error


def _parse(assignment: str) -> Tree:
    key, equals, text = (part.strip() for part in assignment.partition("="))
    if not equals:
        raise InputError(f"--set takes key=value, such as pool.floor=40, not '{assignment}'.")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text  # a bare word, such as a model's name
    for part in reversed(key.split(".")):
        value = {part: value}
    return dict(value)


def _merge(old: Tree, new: Tree) -> Tree:
    merged = dict(old)
    for key, value in new.items():
        both = isinstance(value, dict) and isinstance(old.get(key), dict)
        merged[key] = _merge(old[key], value) if both else value
    return merged


def _fields(annotation: Any, names: Sequence[str]) -> Mapping[str, Any] | None:
    """The keys that a table of this type takes; a free-form table takes `names`."""
    if isinstance(annotation, UnionType):
        annotation = get_args(annotation)[0]
    if get_origin(annotation) is dict:
        return dict.fromkeys(names, get_args(annotation)[1])
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return {name: field.annotation for name, field in annotation.model_fields.items()}
    return None


def _keys(annotation: Any, tree: Any) -> Iterator[str]:
    tree = tree if isinstance(tree, dict) else {}
    for name, inner in (_fields(annotation, list(tree)) or {}).items():
        yield from [f"{name}.{key}" for key in _keys(inner, tree.get(name))] or [name]


def _respell(layer: Tree, model: type[Config], so_far: Tree) -> Tree:
    """The layer with each key in its proper spelling. Refuses keys that name no setting."""
    aliases = {plain(a): entry.name for entry in registry.entries() for a in entry.aliases}

    def visit(value: Any, annotation: Any, path: list[str]) -> Any:
        if not isinstance(value, dict):
            return None if value == "none" else value  # TOML has no null
        fields = _fields(annotation, list(value))
        if fields is None:
            return value
        spellings = {plain(name): name for name in fields} | ({} if path else aliases)
        result: Tree = {}
        for key, inner in value.items():
            if (name := spellings.get(plain(key))) is None:
                while isinstance(inner, dict) and inner:
                    below, inner = next(iter(inner.items()))
                    key += f".{below}"
                raise _unknown(".".join([*path, key]), list(_keys(model, so_far)))
            result = _merge(result, {name: visit(inner, fields[name], [*path, name])})
        return result

    return dict(visit(layer, model, []))
