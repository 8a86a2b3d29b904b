"""Makes a registry entry of a user's class, from the contract that it implements."""

import inspect
import re
from typing import Any, get_args

from pydantic import ValidationError

from methods.contracts import BatchMixer, Learner, Rebalancer, Synthesizer
from methods.entry import Entry, Kind
from methods.errors import InputError
from methods.loading import resolve
from methods.settings import LearnerSettings, Settings, SynthesizerSettings

CONTRACTS: dict[Kind, tuple[type, type[Settings]]] = {
    "mixer": (BatchMixer, Settings),
    "synthesizer": (Synthesizer, SynthesizerSettings),
    "learner": (Learner, LearnerSettings),
    "rebalancer": (Rebalancer, Settings),
}


def entry_for(target: str, name: str | None = None) -> Entry:
    """Without a `name`, `MyMethod` is called `my-method`."""
    try:
        method = resolve(target)
    except Exception as error:
        raise InputError(f"{target} cannot be loaded ({type(error).__name__}: {error}).") from error
    kinds = (
        k
        for k, (base, _) in CONTRACTS.items()
        if isinstance(method, type) and issubclass(method, base)
    )
    if not (kind := next(kinds, None)):
        names = ", ".join(base.__name__ for base, _ in CONTRACTS.values())
        raise InputError(
            f"{target} is no method. Derive it from one of methods.contracts' {names}."
        )
    if inspect.isabstract(method):
        raise InputError(f"{target} lacks {', '.join(sorted(method.__abstractmethods__))}.")
    flags = ("uses_generator", "uses_prompts", "uses_captions")
    needs: dict[str, Any] = {flag: getattr(method, flag, False) for flag in flags}
    return Entry(
        name=name or re.sub(r"(?<=[a-z\d])(?=[A-Z])", "-", method.__name__).lower(),
        title=vars(method).get("title", method.__name__),
        kind=kind,
        summary=target,
        target=target,
        settings=_settings_of(method, CONTRACTS[kind][1], target),
        **needs,
    )


def _settings_of(method: type[Any], least: type[Settings], target: str) -> type[Settings]:
    """The class in the brackets of its base, as in `Synthesizer[MySettings]`."""
    bases = (base for parent in method.__mro__ for base in vars(parent).get("__orig_bases__", ()))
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
