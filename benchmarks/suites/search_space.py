"""What is tuned, and the candidates that Ray Tune draws from its search space."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from benchmarks.suites.settings import Config
from benchmarks.suites.tree import Tree, flatten, merge, nested
from methods.entry import Entry
from methods.errors import InputError, choose, plain
from methods.search import Between, SearchSpace, Times, Values
from methods.seeds import stable_seed
from methods.settings import Settings

RECIPE = "classifier"
"""The name of the classifier's recipe in `search`, whichever the backbone."""
MOST_DRAWS = 2000
"""After this many draws, assume that a space has no further candidate."""


@dataclass(frozen=True, kw_only=True)
class Subject:
    """A method, a re-balancer or a backbone's recipe."""

    name: str
    title: str
    table: str
    """The key of its settings, such as `sca` or `backbones.resnet18`."""
    start: Tree
    """Those settings in the first try."""
    space: SearchSpace
    entry: Entry | None = None
    """None for a backbone."""

    @classmethod
    def of_method(cls, entry: Entry, config: Config) -> Subject:
        start = (settings := config.of(entry)).model_dump(mode="json")
        if entry.uses_generator:
            start["sampling"] = config.generation(entry).sampling.model_dump(mode="json")
        space = _space(settings, config, (entry.name, *entry.aliases))
        names = {"name": entry.name, "title": entry.title, "table": entry.name}
        return cls(**names, start=start, space=space, entry=entry)

    @classmethod
    def of_backbone(cls, name: str, table: str, config: Config) -> Subject:
        settings = config.backbones[name]
        return cls(
            name=name,
            title=f"{name}'s recipe",
            table=f"backbones.{table}",
            start=settings.model_dump(mode="json"),
            space=_space(settings, config, (RECIPE,)),
        )

    def candidates(self) -> Iterator[Tree]:
        """Changes to `start`: first none, and then seeded draws, each of which is new.

        The draws are the same however many are taken, so a larger budget repeats a smaller one.
        """
        yield {}
        if not self.space:
            return
        from ray.tune.search.variant_generator import generate_variants

        domains = {key: self._domain(key, values) for key, values in sorted(self.space.items())}
        rng, seen = np.random.default_rng(stable_seed("tune", self.name)), [self.start]
        for _ in range(MOST_DRAWS):
            ((_, drawn),) = generate_variants(domains, random_state=rng)
            changes = self._changes(drawn)
            if (whole := merge(self.start, changes)) not in seen:
                seen.append(whole)
                yield changes

    def _domain(self, key: str, values: Values) -> Any:
        from ray import tune

        if isinstance(values, Between):
            return (tune.loguniform if values.log else tune.uniform)(values.low, values.high)
        # By index, since Tune would look for more domains inside a list or a table.
        return tune.randint(0, len(values.factors if isinstance(values, Times) else values))

    def _changes(self, drawn: Mapping[str, Any]) -> Tree:
        changes: Tree = {}
        for key, draw in drawn.items():
            values, before = self.space[key], self._value_of(key)
            if isinstance(values, Times):
                if not isinstance(before, int | float):
                    raise InputError(f"{self.table}.{key} is no number, so it has no multiples.")
                factor = values.factors[draw]
                value = before if factor == 1 else _like(before, before * factor)
                value = max(value, 1.0) if key.endswith("guidance") else value  # 1 is none.
            elif isinstance(values, Between):
                value = _like(before, draw)
            else:
                value = TypeAdapter(Any).dump_python(values[draw], mode="json")
            for leaf, inner in flatten({key: value}):  # A value may be a table of several.
                if inner != self._value_of(leaf):
                    changes = merge(changes, nested(leaf, inner))
        if "sampling" in changes:  # A method's own sampling replaces the run's as a whole.
            changes["sampling"] = merge(self.start.get("sampling") or {}, changes["sampling"])
        return changes

    def _value_of(self, key: str) -> Any:
        """None for a key that it does not know, which loading the settings then refuses."""

        def inside(table: Any, name: str) -> Any:
            names = {plain(known): known for known in table} if isinstance(table, dict) else {}
            return table[names[plain(name)]] if plain(name) in names else None

        return reduce(inside, key.split("."), self.start)


def _like(before: Any, number: float) -> Any:
    """Whole if the setting is, and otherwise with three significant digits."""
    return round(number) if isinstance(before, int) else float(f"{number:.3g}")


def _space(settings: Settings, config: Config, names: tuple[str, ...]) -> SearchSpace:
    """The user's, if `search` has one, in place of that which the settings declare."""
    for name, given in config.search.items():
        if plain(name) in map(plain, names):
            return dict(_given_space(given, "", f"search.{name}"))
    return settings.search_space


def refuse_unknown_spaces(config: Config, entries: list[Entry]) -> None:
    names = [RECIPE, *(name for entry in entries for name in (entry.name, *entry.aliases))]
    for name in config.search:
        choose("method in search", name, names)


def _given_space(given: Any, key: str, place: str) -> Iterator[tuple[str, Values]]:
    try:
        if key and isinstance(given, list) and given:
            yield key, given
        elif key and isinstance(given, dict) and given.keys() == {"times"} and given["times"]:
            yield key, TypeAdapter(Times).validate_python({"factors": given["times"]})
        elif key and isinstance(given, dict) and given.keys() - {"log"} == {"low", "high"}:
            between = TypeAdapter(Between).validate_python(given)
            if between.low >= between.high or (between.log and between.low <= 0):
                raise ValueError
            yield key, between
        elif isinstance(given, dict):
            for name, inner in given.items():
                yield from _given_space(inner, f"{key}.{name}" if key else name, f"{place}.{name}")
        else:
            raise ValueError
    except ValueError, ValidationError:
        raise InputError(
            f"The setting '{place}' is wrong. Give each key a list of values, {{ times = [0.5, 2] "
            "}, or { low = 0.001, high = 0.1, log = true }."
        ) from None
