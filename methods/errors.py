"""Errors in what the user gave, as opposed to faults in the run."""

from collections.abc import Collection
from difflib import get_close_matches


class InputError(Exception):
    """Bad input. The message gives the cause and the remedy."""


def plain(name: str) -> str:
    """Case, hyphens and underscores don't matter in names."""
    return name.strip().lower().replace("-", "").replace("_", "")


def nearest(name: str, valid: Collection[str]) -> str:
    spellings = {plain(option): option for option in valid}
    return spellings[get_close_matches(plain(name), spellings, n=1, cutoff=0)[0]]


def choose(kind: str, name: str, valid: Collection[str]) -> str:
    """The one of `valid` that `name` spells."""
    closest = nearest(name, valid)
    if plain(closest) != plain(name):
        raise InputError(
            f"Unknown {kind} '{name}'. Did you mean '{closest}'? Choose from: {', '.join(valid)}."
        )
    return closest
