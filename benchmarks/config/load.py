"""Builds a run's settings: defaults, the dataset's, the profile, the suite's, a file, `--set`."""

import json
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ValidationError, create_model

from benchmarks.config.settings import Config
from benchmarks.config.spelling import respell, unknown
from benchmarks.config.tree import Tree, merge, nested
from benchmarks.datasets.catalogue import DatasetEntry
from benchmarks.suites.catalogue import Suite
from methods import registry
from methods.entry import Entry
from methods.errors import InputError, choose, plain, read_text

PROFILES = Path(__file__).with_name("profiles")
Assignment = str | tuple[str, Any] | Tree
"""As typed after `--set`, a key and its value, or a whole layer."""


def profiles() -> dict[str, Tree]:
    return {path.stem: read_toml(path) for path in sorted(PROFILES.glob("*.toml"))}


def find_profile(name: str) -> str:
    return choose("profile", name, profiles())


def load_config(
    profile: str,
    dataset: DatasetEntry,
    suite: Suite,
    file: Path | None = None,
    assignments: Sequence[Assignment] = (),
) -> Config:
    methods = {entry: entry.settings_class() for entry in registry.entries()}
    if clash := next(
        (e for e in methods if plain(e.name) in map(plain, Config.model_fields)), None
    ):
        raise InputError(f"'{clash.name}' is the name of a setting. Rename {clash.target}.")
    tables: Tree = {entry.name: (kind, kind()) for entry, kind in methods.items()}
    model = create_model("Config", __base__=Config, **tables)
    # Defaults are spelled out, so that setting one field of a table keeps the table's others.
    defaults = {entry.name: kind().model_dump(mode="json") for entry, kind in methods.items()}
    given: Tree = {"longtail": dataset.longtail.model_dump()}
    layers = _profile_layers(profile, {"suite": suite.name, "dataset": dataset.name})
    layers += [dict(suite.settings), *_user_layers(file, assignments)]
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
    table = tree[parent] if isinstance(tree[parent], dict) else {}  # else validation refuses it
    table = {key: value for key, value in table.items() if key in keys or not keys}
    return _apply(table, entry.changes)


def _apply(table: Any, changes: Mapping[str, Any]) -> Tree:
    """As `merge`, but a model replaces the one before it whole, revision and options too."""
    if "model" in changes or not isinstance(table, dict):
        return dict(changes)
    inner = {k: _apply(table.get(k), v) if isinstance(v, dict) else v for k, v in changes.items()}
    return table | inner


def _profile_layers(name: str, run: Mapping[str, str]) -> list[Tree]:
    """Its parent's, its own, then each of its `when` tables that names this suite and dataset."""
    layer = read_toml(PROFILES / f"{name}.toml")
    del layer["summary"]
    layers = _profile_layers(layer.pop("extends"), run) if "extends" in layer else []
    cases = layer.pop("when", [])
    met = [case for case in cases if all(own in case.pop(key, [own]) for key, own in run.items())]
    return [*layers, layer, *met]


def read_toml(path: Path) -> Tree:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} cannot be read as TOML: {error}.") from error


def as_toml(tree: Tree) -> str:
    def without_null(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: without_null(own) for key, own in value.items()}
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
        return nested(key, text)  # a bare word, such as a model's name
