"""Finds and parses Python source without importing it."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path

from benchmarks.shadowing import OUR_PACKAGES
from methods.loading import file_at, place_of

PLUG_IN = "__plug_in__"
"""The module name of a user's file, since its real name says only where it lives."""
ON_IMPORT = "<module>"
"""Stands for the statements of a module that define nothing, and so run for their effect."""
CALLED_BY_NAME = {
    *("fit", "render", "score", "keep"),
    *("check", "shortened", "fitting_uses", "rendering_uses", "training_uses", "search_space"),
    *("function", "call_function", "compute_costs", "cost_caveat", "compute_cost", "drawn_by_seed"),
    "_training_cost",
}
"""Members that no library uses. They are kept apart from their classes, so that an edit to
`render`, for one, leaves a fit alone."""


@dataclass(frozen=True)
class Definition:
    """A function, class or constant at the top of a module, or one of `CALLED_BY_NAME`."""

    text: str
    """Its source without comments, docstrings, imports or the wording of its errors."""
    names: frozenset[str]
    """The names that it uses, with their attributes, such as `hardware.device`."""
    words: frozenset[str]
    """Its other attributes, its plain names and its strings, any of which may name a method."""


@dataclass(frozen=True)
class Module:
    text: str
    """Its source without comments, docstrings or the wording of its errors."""
    definitions: Mapping[str, Definition]
    imports: Mapping[str, Sequence[str]]
    """What each imported name stands for, such as `torch.nn` for `nn`."""


def module_name(place: str) -> str:
    return PLUG_IN if place.endswith(".py") else place


def is_ours(module: str) -> bool:
    return module.partition(".")[0] in OUR_PACKAGES


def is_plug_in(target: str) -> bool:
    return not is_ours(module_name(place_of(target)))


def sources(place: str) -> dict[str, Path]:
    """The files of a module and of all that it imports from our packages or its own, by name.

    `place` is a module's name or a user's file, whose modules are those beside it.
    """
    module, file = module_name(place), file_at(place)

    def find(name: str) -> Path | None:
        if name == PLUG_IN:
            return file
        if is_ours(name) or name.partition(".")[0] == module.partition(".")[0]:
            return _installed_file(name)
        return _file_of(file.parent.joinpath(*name.split("."))) if module == PLUG_IN else None

    found: dict[str, Path] = {}
    seen, waiting = {""}, [module]
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        waiting.append(name.rpartition(".")[0])
        if path := find(name):
            found[name] = path
            for meanings in read_module(name, path).imports.values():
                waiting += meanings
    if module not in found:
        raise ModuleNotFoundError(f"Found no source for the module {module}.")
    return found


def _file_of(stem: Path) -> Path | None:
    return next((p for p in (stem.with_suffix(".py"), stem / "__init__.py") if p.is_file()), None)


@cache
def _installed_file(module: str) -> Path | None:
    """None for a name that is not a module."""
    top, *parts = module.split(".")
    spec = find_spec(top)
    if spec is None or spec.origin is None:
        return None
    if not parts:
        return Path(spec.origin)
    return _file_of(Path(spec.origin).parent.joinpath(*parts))


@cache
def read_module(name: str, path: Path) -> Module:
    """A process reads each file once, as Python does, so this is the code that it runs."""
    tree = _WithoutProse().visit(ast.parse(path.read_bytes()))
    text = ast.unparse(tree)
    package = name if path.name == "__init__.py" else name.rpartition(".")[0]
    (remover := _WithoutImports(package)).visit(tree)
    statements: dict[str, list[ast.AST]] = {}
    for statement in tree.body:
        for defined, node in _split(statement):
            statements.setdefault(defined, []).append(node)
    definitions = {defined: _definition(nodes) for defined, nodes in statements.items()}
    used = {name.partition(".")[0] for found in definitions.values() for name in found.names}
    if unused := sorted(remover.imports.keys() - used):  # These are imported for their effect.
        nodes = [*statements.get(ON_IMPORT, []), *map(ast.Name, unused)]
        definitions[ON_IMPORT] = _definition(nodes)
    return Module(text, definitions, remover.imports)


def _split(statement: ast.stmt) -> Iterator[tuple[str, ast.AST]]:
    """The names that a statement defines, each with its code."""
    match statement:
        case ast.ClassDef(name=name, body=body):
            for node in list(body):
                if (member := _defined_name(node)) in CALLED_BY_NAME:
                    body.remove(node)
                    yield f"{name}.{member}", node
            yield name, statement
        case ast.Assign(targets=[ast.Tuple(elts=targets)]):
            for target in targets:
                yield target.id if isinstance(target, ast.Name) else ON_IMPORT, statement
        case ast.If(test=ast.Name(id="TYPE_CHECKING"), body=[], orelse=[]):
            return
        case _:
            yield _defined_name(statement) or ON_IMPORT, statement


def _defined_name(node: ast.stmt) -> str | None:
    match node:
        case (
            ast.FunctionDef(name=name)
            | ast.Assign(targets=[ast.Name(id=name)])
            | ast.AnnAssign(target=ast.Name(id=name))
        ):
            return name
    return None


def _definition(statements: Sequence[ast.AST]) -> Definition:
    collector = _Mentions()
    for statement in statements:
        collector.visit(statement)
    text = "\n".join(map(ast.unparse, statements))
    return Definition(text, frozenset(collector.names), frozenset(collector.words))


class _WithoutProse(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        return _WithoutStrings().visit(node)

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        return ast.Assert(node.test)


class _WithoutStrings(ast.NodeTransformer):
    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        return ast.Constant("")

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        return ast.Constant("") if isinstance(node.value, str) else node


class _WithoutImports(ast.NodeTransformer):
    """Notes each import, wherever in the module it stands, and takes it out."""

    def __init__(self, package: str) -> None:
        self.package = package
        self.imports: dict[str, list[str]] = {}

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            self.imports.setdefault(alias.asname or alias.name, []).append(alias.name)
            if "." in alias.name and not alias.asname:  # It binds its outermost package too.
                top = alias.name.partition(".")[0]
                self.imports.setdefault(top, []).append(top)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        parent = resolve_name("." * node.level + (node.module or ""), self.package)
        for alias in node.names:
            meaning = parent if alias.name == "*" else f"{parent}.{alias.name}"
            self.imports.setdefault(alias.asname or alias.name, []).append(meaning)


class _Mentions(ast.NodeVisitor):
    def __init__(self) -> None:
        self.names: set[str] = set()
        self.words: set[str] = set()

    def visit_Name(self, node: ast.Name) -> None:
        self.names.add(node.id)
        self.words.add(node.id)

    def visit_Attribute(self, node: ast.Attribute) -> None:
        attributes: list[str] = []
        owner: ast.expr = node
        while isinstance(owner, ast.Attribute):
            attributes.insert(0, owner.attr)
            owner = owner.value
        if isinstance(owner, ast.Name):
            self.names.add(".".join([owner.id, *attributes]))
        else:
            self.words.update(attributes)
            self.visit(owner)

    def visit_Constant(self, node: ast.Constant) -> None:
        if isinstance(node.value, str):
            self.words.add(node.value)
