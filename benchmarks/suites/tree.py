"""Settings as nested tables."""

from collections.abc import Iterator, Mapping
from typing import Any

Tree = dict[str, Any]


def merge(old: Mapping[str, Any], new: Mapping[str, Any]) -> Tree:
    merged = dict(old)
    for key, value in new.items():
        both = isinstance(value, dict) and isinstance(old.get(key), dict)
        merged[key] = merge(old[key], value) if both else value
    return merged


def nested(key: str, value: Any) -> Tree:
    """Turns `a.b` and 1 into {"a": {"b": 1}}."""
    first, dot, rest = key.partition(".")
    return {first: nested(rest, value) if dot else value}


def flatten(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def models_in(tree: Mapping[str, Any]) -> dict[str, str]:
    """Each model's name, by the key of the setting that names it."""
    return {key: value for key, value in flatten(tree) if key.endswith(".model")}
