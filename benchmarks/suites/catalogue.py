"""Every suite by name."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from methods.entry import Entry
from methods.errors import choose

METRICS = {
    **{"top1": "Top-1", "top5": "Top-5", "balanced": "Balanced"},
    **{"head": "Head", "mid": "Mid", "tail": "Tail"},
    **{"landbird_land": "L,L", "waterbird_water": "W,W", "landbird_water": "L,W"},
    **{"waterbird_land": "W,L", "group_mean": "Avg.", "worst_group": "Worst"},
    "unreadable": "Unreadable",
}
"""Each one's heading, by its name in records."""


@dataclass(frozen=True, kw_only=True)
class Suite:
    name: str
    title: str
    summary: str
    columns: tuple[str, ...] = ()
    headline: str = "top1"
    settings: Mapping[str, Any] = field(default_factory=dict)
    """What the protocol sets, over any profile."""
    few_shot: bool = False
    shifted: bool = False
    """Whether it tests on moved backgrounds."""


SUITES = {
    suite.name: suite
    for suite in (
        Suite(
            name="conventional",
            title="Conventional",
            summary="The whole training split, end to end (Table 1)",
            columns=("top1", "top5"),
            settings={"pool": {"floor": 1}},
        ),
        Suite(
            name="fewshot",
            title="Few-shot",
            summary="Ten images a class, on a frozen backbone (Tables 2 and 9)",
            columns=("top1", "top5"),
            few_shot=True,
        ),
        Suite(
            name="longtail",
            title="Long-tail",
            summary="Long-tailed training data; head, mid and tail accuracy (Table 3)",
            columns=("top1", "head", "mid", "tail"),
        ),
        Suite(
            name="ood",
            title="Out-of-distribution",
            summary="Five images a class; tested on birds against other backgrounds (Table 4)",
            columns=tuple(METRICS)[6:12],
            headline="group_mean",
            settings={"fewshot": {"shots": 5}},
            few_shot=True,
            shifted=True,
        ),
        Suite(
            name="sweep",
            title="K and P sweep",
            summary="Accuracy against the pool's size K and its share P of a batch (Figure 4)",
        ),
        Suite(
            name="vlm",
            title="Multiple-choice",
            summary="Ten images a class; questions to a vision-language model (Table 10)",
            columns=("top1", "unreadable"),
            few_shot=True,
        ),
    )
}


def find_suite(name: str) -> Suite:
    return SUITES[choose("suite", name, SUITES)]


def references(suite: Suite) -> list[str]:
    """The methods that a suite always has."""
    return ["zero-shot", "vanilla"] if suite.name == "vlm" else ["vanilla"]


def misfit(entry: Entry, suite: Suite) -> str | None:
    """Why a method or a re-balancer cannot run in a suite, if it cannot."""
    if entry.name in references(suite):
        return None
    if entry.name == "zero-shot":
        return "a classifier knows no class before it is trained"
    if suite.name == "vlm":
        return {
            "mixer": "a question has one right answer, and a mixed image has none",
            "learner": "it brings its own model",
            "rebalancer": "a language model has no last layer of classes",
        }.get(entry.kind)
    if suite.name == "sweep" and entry.kind in ("mixer", "learner"):
        return "it makes no images, and so has no K or P"
    return None
