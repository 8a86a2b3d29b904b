"""Accepts any spelling of a setting's name, and refuses a wrong one with the nearest."""

from collections.abc import Iterator, Mapping, Sequence
from types import UnionType
from typing import Any, get_args, get_origin

from pydantic import BaseModel

from benchmarks.config.tree import Tree, merge
from methods import registry
from methods.errors import InputError, nearest, plain


def unknown(key: str, valid: Sequence[str]) -> InputError:
    return InputError(f"Unknown setting '{key}'. Did you mean '{nearest(key, valid)}'?")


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
