"""The file of settings that `tune` leaves for `--config`."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

from benchmarks.commands.setup import Setup
from benchmarks.config.load import given_layers
from benchmarks.config.tree import Tree, merge
from benchmarks.tuning.search import Try, best_of

OF_THE_SEARCH = ("score_on", "search", "test_images_per_class")
"""Settings that must not carry over into a run on the test."""


def tuned_settings(setup: Setup, searches: Sequence[Sequence[Try]]) -> Tree:
    """The user's own settings, then each subject's best, and the budgets for tables to state.

    `setup` is as the user gave it. Each of `searches` has the tries of one subject.
    """
    given = given_layers(setup.config, setup.file, setup.assignments)
    tree = {key: value for key, value in given.items() if key not in OF_THE_SEARCH}
    chosen = [(best, len(tries)) for tries in searches if (best := best_of(tries))]
    tree = reduce(merge, (best.layer for best, _ in chosen), tree)
    # A method that inherits another's settings keeps those with which it was scored.
    together = setup.with_settings(tree).config
    for best, _ in chosen:
        if entry := best.subject.entry:
            dumps = (
                c.of(entry).model_dump(mode="json") for c in (best.plan.setup.config, together)
            )
            if kept := _differences(*dumps):
                tree = merge(tree, {entry.name: kept})
    budgets = dict(tree.get("tuned") or {})
    for best, count in chosen:
        # A search that starts from an earlier one's file adds to that one's budget.
        earlier = budgets.get(best.subject.name) or {}
        seeds = sorted({*setup.seeds, *earlier.get("seeds", ())})
        place = f"{setup.suite.name} on {setup.dataset.title}"
        tries = count + earlier.get("tries", 0)
        budgets[best.subject.name] = {"tries": tries, "seeds": seeds, "on": place}
    return tree | {"tuned": budgets}


def _differences(wanted: Mapping[str, Any], actual: Mapping[str, Any]) -> Tree:
    found = {}
    for key, value in wanted.items():
        if value != actual.get(key):
            both = isinstance(value, dict) and isinstance(actual.get(key), dict)
            found[key] = _differences(value, actual[key]) if both else value
    return found
