"""Makes a registry entry of a user's class, from the contract that it implements."""

import inspect
from typing import Any

from methods.contracts import Learner, Rebalancer, Synthesizer, TrainingRule
from methods.entry import Entry, Kind
from methods.errors import InputError
from methods.loading import load_plug_in, name_of, settings_class_of
from methods.settings import LearnerSettings, Settings, SynthesizerSettings

CONTRACTS: dict[Kind, tuple[type, type[Settings]]] = {
    "mixer": (TrainingRule, Settings),
    "synthesizer": (Synthesizer, SynthesizerSettings),
    "learner": (Learner, LearnerSettings),
    "rebalancer": (Rebalancer, Settings),
}


def entry_for(target: str, name: str | None = None) -> Entry:
    """The entry of the class at `target`. Without a `name`, it is named after the class."""
    method = load_plug_in(target)
    bases = method.__mro__ if isinstance(method, type) else ()
    kinds = (kind for kind, (contract, _) in CONTRACTS.items() if contract in bases)
    if not (kind := next(kinds, None)):
        names = ", ".join(base.__name__ for base, _ in CONTRACTS.values())
        raise InputError(
            f"{target} is no method. Derive it from one of methods.contracts' {names}."
        )
    if inspect.isabstract(method):
        raise InputError(f"{target} lacks {', '.join(sorted(method.__abstractmethods__))}.")
    flags = ("uses_generator", "uses_prompts", "uses_captions")
    needs: dict[str, Any] = {flag: getattr(method, flag, False) for flag in flags}
    if kind == "mixer":
        needs["hooks"] = method.hooks()
    return Entry(
        name=name or name_of(method),
        title=vars(method).get("title", method.__name__),
        kind=kind,
        summary=target,
        target=target,
        settings=settings_class_of(method, CONTRACTS[kind][1], target),
        **needs,
    )
