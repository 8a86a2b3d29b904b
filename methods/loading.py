"""Finds a class by its target: `module:Name`, or `path/to/file.py:Name`."""

import hashlib
import os
import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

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
        sys.path.append(str(path.parent))  # as a script would, it may import the files beside it
        sys.modules[name] = module = module_from_spec(spec)
        try:
            # Not through the loader, whose bytecode cache misses an edit within the same second.
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return resolve_name(f"{name}:{target.rpartition(':')[2]}")
