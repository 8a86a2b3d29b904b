"""Walks a stage's arguments, and turns them into plain values for a digest."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from benchmarks.engine.spec import MethodRef, Output
from methods.data.images import ImageSet
from methods.settings import ModelSettings

PLAIN = {int, float, str}
"""Lists of these can be very long, so their items are passed over without a call."""
LOCATION = {"model", "revision"}


def describe(value: Any, identify: Callable[[Path | ModelSettings | ImageSet], object]) -> object:
    """The value by what it means, and not by where its files are.

    `identify` gives what stands for a file, a folder, a model's weights or a set of images.
    """
    match value:
        case Output():
            return "an output"  # The key lists the upstream keys, in the order of the arguments.
        case Path() | ImageSet():
            return identify(value)
        case MethodRef(target, settings):
            return target.rpartition(":")[2], describe(settings, identify)
        case BaseModel():
            skipped = getattr(value, "operational", ())
            given = {name: describe(part, identify) for name, part in value if name not in skipped}
            if isinstance(value, ModelSettings) and value.pretrained:
                given = {name: part for name, part in given.items() if name not in LOCATION}
                given["weights"] = identify(value)
            return sorted(given.items())
        case Mapping():
            return describe(list(value.items()), identify)
        case set() | frozenset():
            return sorted(repr(describe(item, identify)) for item in value)
        case tuple() | list():
            return [item if type(item) in PLAIN else describe(item, identify) for item in value]
    if is_dataclass(value):
        return [describe(getattr(value, field.name), identify) for field in fields(value)]
    return to_jsonable_python(value)


def parts_of(value: Any) -> Iterator[Any]:
    """The value, and everything inside its settings and containers but numbers and strings."""
    yield value
    if isinstance(value, MethodRef):
        yield from parts_of(value.settings)
    if isinstance(value, BaseModel):
        value = dict(value)
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, tuple | list | set | frozenset):
        for item in value:
            if type(item) not in PLAIN:
                yield from parts_of(item)
