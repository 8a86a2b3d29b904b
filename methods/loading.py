"""Loads a class or a plug-in by its target: `module:Name`, or `path/to/file.py:Name`."""

import hashlib
import os
import re
import sys
from functools import cache
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, get_args

from pydantic import ValidationError

from methods.errors import InputError
from methods.settings import Settings

COPIES: dict[str, Path] = {}
"""On a cluster's node, the copy of each user's file that the node does not have."""


def file_at(place: str) -> Path:
    return COPIES.get(place, Path(place))


def place_of(target: str) -> str:
    """Its module or its file."""
    return target.rpartition(":")[0]


def is_file(target: str) -> bool:
    return place_of(target).endswith(".py")


def resolve(target: str) -> Any:
    if not is_file(target):
        return resolve_name(target)
    path = file_at(place := place_of(target))
    # The same name in every process, so that what the file defines can be sent to workers.
    name = f"plug_in_{hashlib.sha256(os.fsencode(place)).hexdigest()[:12]}"
    if name not in sys.modules:
        spec = spec_from_file_location(name, path)
        assert spec
        sys.path.append(str(path.parent))  # Like a script, it may import the files beside it.
        sys.modules[name] = module = module_from_spec(spec)
        try:
            # Not through the loader, whose bytecode cache misses an edit within the same second.
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return resolve_name(f"{name}:{target.rpartition(':')[2]}")


def plug_in_target(text: str) -> str | None:
    """`path/to/file.py:Name` with its whole path, or None if the text names no Python file."""
    if not (is_file(text) or text.endswith(".py")):
        return None
    path = Path(place_of(text) or text).expanduser().resolve()
    if not (is_file(text) and path.is_file()):
        raise InputError(f"'{text}' names no class in a file. Write path/to/file.py:Name.")
    return f"{path}:{text.rpartition(':')[2]}"


@cache
def installed(group: str) -> dict[str, str]:
    """The targets of other packages' entry points, by name. None is imported until it is named."""
    return {point.name: point.value for point in entry_points(group=group)}


def load_plug_in(target: str) -> Any:
    """As `resolve`, but whatever the user's code raises becomes an InputError."""
    try:
        return resolve(target)
    except Exception as error:
        raise InputError(f"{target} cannot be loaded ({type(error).__name__}: {error}).") from error


def name_of(cls: type) -> str:
    """`MyMethod` is called `my-method`."""
    return re.sub(r"(?<=[a-z\d])(?=[A-Z])", "-", cls.__name__).lower()


def settings_class_of(cls: type[Any], least: type[Settings], target: str) -> type[Settings]:
    """The class in the brackets of its base, as in `Synthesizer[MySettings]`."""
    bases = (base for parent in cls.__mro__ for base in vars(parent).get("__orig_bases__", ()))
    given = (argument for base in bases for argument in get_args(base))
    settings = next((argument for argument in given if isinstance(argument, type)), least)
    if not issubclass(settings, least):
        raise InputError(f"{target}'s settings must derive from methods.settings.{least.__name__}.")
    try:
        settings()
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))
        raise InputError(f"{target}'s setting '{field}' needs a default.") from None
    return settings
