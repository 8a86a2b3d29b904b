"""Every method by name. Built-in entries import no code, so listing them is instant."""

from functools import cache
from importlib.metadata import entry_points
from pathlib import Path

from methods.built_in import BUILT_IN
from methods.entry import METHODS, Entry, Kind
from methods.errors import InputError, choose, plain
from methods.loading import is_file, place_of

GROUP = "sca_bench.methods"
POOL = "pool:"

_entries: dict[str, Entry] = {}


def register(entry: Entry) -> Entry:
    if (old := _entries.get(entry.name)) and (old.target, old.folder) == (
        entry.target,
        entry.folder,
    ):
        return old
    taken = {plain(name) for old in _entries.values() for name in (old.name, *old.aliases)}
    if taken & {plain(name) for name in (entry.name, *entry.aliases)}:
        raise InputError(f"There is a method called '{entry.name}' already. Rename yours.")
    _entries[entry.name] = entry
    return entry


def entries(*kinds: Kind) -> list[Entry]:
    """In the order of registration, which is the order of rows in tables."""
    return [entry for entry in _entries.values() if not kinds or entry.kind in kinds]


@cache
def installed() -> dict[str, str]:
    """Other packages' methods, with their targets. None is imported until it is named."""
    return {point.name: point.value for point in entry_points(group=GROUP)}


def method(name: str) -> Entry:
    """By its name, its file and class, or as `pool:FOLDER`."""
    if name.startswith(POOL):
        return register(_outside_pool(name.removeprefix(POOL)))
    return _find("method", name, METHODS)


def rebalancer(name: str) -> Entry:
    return _find("re-balancer", name, ("rebalancer",))


def _find(what: str, name: str, kinds: tuple[Kind, ...]) -> Entry:
    if is_file(name) or name.endswith(".py"):
        path = Path(place_of(name) or name).expanduser().resolve()
        if not (is_file(name) and path.is_file()):
            raise InputError(f"'{name}' names no class in a file. Write path/to/file.py:Name.")
        entry = _plug_in(f"{path}:{name.rpartition(':')[2]}")
    else:
        known = {word: entry for entry in entries(*kinds) for word in (entry.name, *entry.aliases)}
        name = choose(what, name, [*known, *(n for n in installed() if n not in known)])
        entry = known.get(name) or _plug_in(installed()[name], name)
    if entry.kind not in kinds:
        option = "--rebalance" if entry.kind == "rebalancer" else "--methods"
        raise InputError(f"'{entry.name}' is a {entry.kind}. Name it after {option}.")
    return entry


def _plug_in(target: str, name: str | None = None) -> Entry:
    from methods.plug_ins import entry_for  # imports torch

    return register(entry_for(target, name))


def _outside_pool(folder: str) -> Entry:
    path = Path(folder).expanduser().absolute()
    # From the last part that is the same for all seeds, such as `elite` of `elite/{seed}`.
    last = max(index for index, part in enumerate(path.parts) if part.replace("{seed}", ""))
    name = POOL + "/".join(path.parts[last:])
    return Entry(
        name=name,
        title=name,
        kind="synthesizer",
        summary="Images that another tool made",
        target="baselines.copies:Copies",  # whose `keep` keeps all
        settings="methods.settings:SynthesizerSettings",
        folder=path,
    )


for _entry in BUILT_IN:
    register(_entry)
