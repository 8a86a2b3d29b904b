"""Fingerprints of source code, so that a cached output never outlives the code that made it."""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec, resolve_name
from pathlib import Path

from methods.loading import file_at

OWN_PACKAGES = ("benchmarks", "methods", "sca", "baselines")
LIBRARIES = (
    *("torch", "torchvision", "diffusers", "transformers", "peft", "timm", "open_clip_torch"),
    *("numpy", "pillow"),
)


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="backslashreplace"), digest_size=12).hexdigest()


@cache
def library_versions() -> dict[str, str]:
    """The libraries that decide what a stage computes."""
    return {name: version(name) for name in LIBRARIES}


@cache
def fingerprint(place: str) -> str:
    """Covers all of its `sources`, comments aside."""
    return digest(
        repr(sorted((name, _read(name, path)[0]) for name, path in sources(place).items()))
    )


def sources(place: str) -> dict[str, Path]:
    """A module and all that it imports from our packages or its own, by name.

    A file's own are the modules and packages beside it.
    """
    file = file_at(place)
    beside, module = (file.parent, file.stem) if place.endswith(".py") else (None, place)
    packages = {*OWN_PACKAGES, *([] if beside else [module.partition(".")[0]])}
    found: dict[str, Path] = {}
    waiting = [module]
    while waiting:
        if (name := waiting.pop()) not in found:
            path = _source(name) if name.partition(".")[0] in packages else None
            if beside and not path:
                path = file if name == module else _file_of(beside.joinpath(*name.split(".")))
            if path:
                found[name] = path
                waiting += _read(name, path)[1]
    if module not in found:
        raise ModuleNotFoundError(f"Found no source for the module {module}.")
    return found


def _file_of(stem: Path) -> Path | None:
    return next((p for p in (stem.with_suffix(".py"), stem / "__init__.py") if p.is_file()), None)


@cache
def _source(module: str) -> Path | None:
    """Found without importing anything. None for a name that is not a module."""
    top, *parts = module.split(".")
    spec = find_spec(top)
    if spec is None or spec.origin is None:
        return None
    if not parts:
        return Path(spec.origin)
    return _file_of(Path(spec.origin).parent.joinpath(*parts))


@cache
def _read(module: str, path: Path) -> tuple[str, list[str]]:
    tree = ast.parse(path.read_bytes())
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    imports: list[str] = []
    for node in ast.walk(tree):
        imports += _imported(node, package)
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [line for line in node.body if not _is_docstring(line)]
    return digest(ast.unparse(tree)), imports


def _imported(node: ast.AST, package: str) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        parent = resolve_name("." * node.level + (node.module or ""), package)
        yield parent
        yield from (f"{parent}.{alias.name}" for alias in node.names)


def _is_docstring(line: ast.stmt) -> bool:
    return isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant)
