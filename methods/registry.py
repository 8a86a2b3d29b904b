"""Every method by name. Entries import no code, so listing them is instant."""

from methods.built_in import BUILT_IN
from methods.entry import METHODS, Entry, Kind
from methods.errors import choose, plain

_entries: dict[str, Entry] = {}


def register(entry: Entry) -> None:
    taken = {plain(name) for old in _entries.values() for name in (old.name, *old.aliases)}
    if clash := taken & {plain(name) for name in (entry.name, *entry.aliases)}:
        raise ValueError(f"A method called '{clash.pop()}' is already registered.")
    _entries[entry.name] = entry


def entries(*kinds: Kind) -> list[Entry]:
    """In the order of registration, which is the order of rows in tables."""
    return [entry for entry in _entries.values() if not kinds or entry.kind in kinds]


def method(name: str) -> Entry:
    return _find("method", name, entries(*METHODS))


def rebalancer(name: str) -> Entry:
    return _find("re-balancer", name, entries("rebalancer"))


def _find(kind: str, name: str, among: list[Entry]) -> Entry:
    spellings = {spelling: entry for entry in among for spelling in (entry.name, *entry.aliases)}
    return spellings[choose(kind, name, spellings)]


for _entry in BUILT_IN:
    register(_entry)
