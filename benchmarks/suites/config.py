"""Builds a run's settings: defaults, the dataset's, the profile, the suite's, a file, `--set`."""

import json
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

import tomli_w
from pydantic import BaseModel, ValidationError, create_model

from benchmarks.datasets.dataset import DatasetEntry
from benchmarks.suites.registry import SUITES
from benchmarks.suites.settings import Config
from benchmarks.suites.suite import Suite
from benchmarks.suites.tree import Tree, merge, nested
from methods import registry
from methods.entry import Entry
from methods.errors import InputError, choose, did_you_mean, plain, read_text
from methods.loading import settings_class_of
from methods.settings import Settings

PROFILES = Path(__file__).with_name("profiles")
Assignment = str | tuple[str, Any] | Tree
"""A text as typed after `--set`, a key and its value, or a whole layer of settings."""


@cache
def profiles() -> dict[str, Tree]:
    """Read once, since `tune` loads the settings for each try. Do not edit them."""
    return {path.stem: read_toml(path) for path in sorted(PROFILES.glob("*.toml"))}


def find_profile(name: str) -> str:
    return choose("profile", name, profiles())


def load_config(
    profile: str,
    dataset: DatasetEntry,
    suite: Suite[Any],
    file: Path | None = None,
    assignments: Sequence[Assignment] = (),
) -> Config:
    """Raises InputError for a setting that is unknown or wrong."""
    methods = registry.entries()
    model, defaults = _model_with(*_table_classes(suite).items())
    defaults = deepcopy(defaults)
    given: Tree = {"longtail": dict(dataset.longtail)}
    layers = _profile_layers(profile, {"suite": suite.name, "dataset": dataset.name})
    layers += [suite.overrides, *_user_layers(file, assignments)]
    for layer in layers:
        given = merge(given, respell(layer, model, given))
    tree = merge(defaults, given)
    for entry in methods:
        if entry.inherits:
            start = {entry.name: merge(defaults[entry.name], _inherited(entry, tree))}
            tree[entry.name] = merge(start, given)[entry.name]
    for entry in methods:
        is_movable = entry.uses_generator and not entry.keeps_base
        if tree.get("same_base") is True and is_movable and isinstance(tree[entry.name], dict):
            tree[entry.name]["generator"] = None
    # A table for a backbone that no layer defines is a misspelling, and not a new backbone.
    tables = tree["backbones"] if isinstance(tree["backbones"], dict) else {}
    defined = [
        name for name, table in tables.items() if isinstance(table, dict) and "encoder" in table
    ]
    for name in tables.keys() - defined:
        raise unknown(f"backbones.{name}", [f"backbones.{known}" for known in defined])
    try:
        # Strictly, or `true` would pass for 1; as JSON, so that lists still pass for tuples.
        return model.model_validate_json(json.dumps(tree, default=str), strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        key, problem = ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
        actual = "" if isinstance(first["input"], dict) else f" It is {first['input']!r}."
        raise InputError(f"The setting '{key}' is wrong: {problem}.{actual}") from None


@cache
def _model_with(*tables: tuple[str, type[Settings]]) -> tuple[type[Config], Tree]:
    """The class of settings that have those tables too, and the tables' defaults."""
    fields: Tree = {name: (kind, kind()) for name, kind in tables}
    # Defaults are spelled out, so that setting one field of a table keeps the table's others.
    defaults = {name: kind().model_dump(mode="json") for name, kind in tables}
    return create_model("Config", __base__=Config, **fields), defaults


def _table_classes(chosen: Suite[Any]) -> dict[str, type[Settings]]:
    """The settings' class of each suite and each method, by the key of its table."""
    classes = {
        suite.table: settings_class_of(type(suite), Settings, suite.source)
        for suite in (*SUITES.values(), chosen)
        # A built-in suite may use a table of Config's. A plug-in that does is refused below.
        if suite.source or suite.table not in Config.model_fields
    }
    names = [*Config.model_fields, *classes, *(entry.name for entry in registry.entries())]
    name, uses = Counter(map(plain, names)).most_common(1)[0]
    if uses > 1:
        raise InputError(f"'{name}' is the name of another setting. Rename your plug-in.")
    return classes | {entry.name: entry.settings_class() for entry in registry.entries()}


def given_layers(config: Config, file: Path | None, assignments: Sequence[Assignment]) -> Tree:
    """What the user gave for `config`, as one table in the proper spelling."""
    given: Tree = {}
    for layer in _user_layers(file, assignments):
        given = merge(given, respell(layer, type(config), given))
    return given


def _user_layers(file: Path | None, assignments: Sequence[Assignment]) -> list[Tree]:
    return [read_toml(file) if file else {}, *map(parse_assignment, assignments)]


def _inherited(entry: Entry, tree: Tree) -> Tree:
    parent, *keys = entry.inherits
    # Validation refuses anything else.
    table = tree[parent] if isinstance(tree[parent], dict) else {}
    table = {key: value for key, value in table.items() if key in keys or not keys}
    return _apply(table, entry.changes)


def _apply(table: Any, changes: Mapping[str, Any]) -> Tree:
    """As `merge`, but a model replaces the one before it whole, revision and options too."""
    if "model" in changes or not isinstance(table, dict):
        return dict(changes)
    inner = {k: _apply(table.get(k), v) if isinstance(v, dict) else v for k, v in changes.items()}
    return table | inner


def _profile_layers(name: str, run: Mapping[str, str]) -> list[Tree]:
    """Its parent's layers, itself, and each of its `when` tables that names this run."""
    layer = deepcopy(profiles()[name])
    del layer["summary"]
    layers = _profile_layers(layer.pop("extends"), run) if "extends" in layer else []
    cases = layer.pop("when", [])
    met = [case for case in cases if all(run[key] in case.pop(key, [run[key]]) for key in run)]
    return [*layers, layer, *met]


def read_toml(path: Path) -> Tree:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} cannot be read as TOML: {error}.") from error


def as_toml(tree: Tree) -> str:
    def without_null(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: without_null(inner) for key, inner in value.items()}
        return "none" if value is None else value

    return tomli_w.dumps(without_null(tree))


def parse_assignment(assignment: Assignment) -> Tree:
    if isinstance(assignment, dict):
        return assignment
    if not isinstance(assignment, str):
        return nested(*assignment)
    key, equals, text = (part.strip() for part in assignment.partition("="))
    if not equals:
        raise InputError(f"--set takes key=value, such as pool.floor=40, not '{assignment}'.")
    try:
        return nested(key, tomllib.loads(f"value = {text}")["value"])
    except tomllib.TOMLDecodeError:
        return nested(key, text)  # It is a bare word, such as a model's name.


def unknown(key: str, valid: Sequence[str]) -> InputError:
    return InputError(f"Unknown setting '{key}'.{did_you_mean(key, valid)}")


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


def respell(layer: Tree, model: type[BaseModel], so_far: Tree) -> Tree:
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
                raise unknown(".".join([*path, key]), list(_keys(model, so_far)))
            result = merge(result, {name: visit(inner, fields[name], [*path, name])})
        return result

    return dict(visit(layer, model, []))
