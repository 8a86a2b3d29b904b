"""Every method by name. Built-in entries import no code, so listing them is instant."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from methods.built_in import BUILT_IN
from methods.entry import METHODS, Entry, Kind
from methods.errors import InputError, choose, plain
from methods.loading import installed, is_file, place_of, plug_in_target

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
    """The entries of those kinds, or all, in the order of their rows in tables."""
    return [entry for entry in _entries.values() if not kinds or entry.kind in kinds]


def method(name: str) -> Entry:
    """Returns the method of that name, the one at `file.py:Class`, or that of `pool:FOLDER`.

    Several joined by `+` give their combination.
    """
    first, plus, last = name.rpartition("+")
    if plus and _is_method(last):  # A folder's or a file's name may hold a plus too.
        return combination([*method(first).members, method(last)])
    if name.startswith(POOL):
        return register(_outside_pool(name.removeprefix(POOL)))
    return _find("method", name, METHODS)


def _is_method(text: str) -> bool:
    if is_file(text):
        return Path(place_of(text)).expanduser().is_file()
    names = (name for entry in entries() for name in (entry.name, *entry.aliases))
    return plain(text) in map(plain, [*names, *installed(GROUP)])


def combination(methods: Sequence[Entry]) -> Entry:
    """A pool, a learner and training rules as one method. Each part of training may change once."""
    order = ("synthesizer", "learner", "mixer")
    parts = sorted(dict.fromkeys(methods), key=lambda entry: order.index(entry.kind))
    title = " + ".join(entry.title for entry in parts)
    roles: list[str] = [entry.kind for entry in parts if entry.kind != "mixer"]
    roles += [f"`{hook}`" for e in parts if e.kind == "mixer" for hook in e.hooks - {"mix"}]
    if twice := next((role for role in roles if roles.count(role) > 1), None):
        raise InputError(f"{title} cannot run: it has more than one {twice}.")
    if idle := [entry.name for entry in parts if entry.kind == "mixer" and not entry.hooks]:
        raise InputError(f"{title} cannot run: '{idle[0]}' changes no training. Name it alone.")
    needs_clip = next((entry.needs_clip for entry in parts if entry.needs_clip), None)
    name = "+".join(entry.name for entry in parts)
    combined = replace(parts[0], name=name, title=title, needs_clip=needs_clip, parts=tuple(parts))
    return combined if len(parts) > 1 else parts[0]


def in_order(methods: Iterable[Entry]) -> list[Entry]:
    """Each once, in the order of their rows in tables."""
    every = entries()
    return sorted(set(methods), key=lambda one: [every.index(part) for part in one.members])


def rebalancer(name: str) -> Entry:
    return _find("re-balancer", name, ("rebalancer",))


def _find(what: str, name: str, kinds: tuple[Kind, ...]) -> Entry:
    if target := plug_in_target(name):
        entry = _plug_in(target)
    else:
        known = {word: entry for entry in entries(*kinds) for word in (entry.name, *entry.aliases)}
        if other := next((e for e in entries() if plain(e.name) == plain(name)), None):
            known[other.name] = other  # If it is of another kind, it is refused below as such.
        name = choose(what, name, [*known, *(n for n in installed(GROUP) if n not in known)])
        entry = known.get(name) or _plug_in(installed(GROUP)[name], name)
    if entry.kind not in kinds:
        option = "--rebalance" if entry.kind == "rebalancer" else "--methods"
        raise InputError(f"'{entry.name}' is a {entry.kind}. Name it after {option}.")
    return entry


def _plug_in(target: str, name: str | None = None) -> Entry:
    from methods.plug_ins import entry_for  # It imports torch.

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
        target="baselines.copies:Copies",  # Its `keep` keeps every image.
        settings="methods.settings:SynthesizerSettings",
        folder=path,
    )


for _entry in BUILT_IN:
    register(_entry)
