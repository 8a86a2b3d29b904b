"""Settings as plain values for a digest: by what they mean, and not by where their files are."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from methods.settings import ModelSettings

LOCATION = {"model", "revision"}


def describe(value: Any, content: Callable[[Path | ModelSettings], object]) -> object:
    """`content` gives what stands for a file, a folder or a pre-trained model's weights."""
    if isinstance(value, Path):
        return content(value)
    if isinstance(value, BaseModel):
        skipped = getattr(value, "operational", ())
        given = {name: field for name, field in value if name not in skipped}
        if isinstance(value, ModelSettings) and value.pretrained:
            given = {name: field for name, field in given.items() if name not in LOCATION}
            given["weights"] = content(value)
        return sorted((name, describe(field, content)) for name, field in given.items())
    if is_dataclass(value):
        return [describe(getattr(value, field.name), content) for field in fields(value)]
    if isinstance(value, Mapping):
        return [(describe(key, content), describe(own, content)) for key, own in value.items()]
    if isinstance(value, set | frozenset):
        return sorted(repr(describe(item, content)) for item in value)
    if isinstance(value, tuple | list):
        return [describe(item, content) for item in value]
    return to_jsonable_python(value)
