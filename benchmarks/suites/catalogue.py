"""Every suite by name."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from methods.errors import choose

METRICS = {
    **{"top1": "Top-1", "top5": "Top-5", "balanced": "Balanced"},
    **{"head": "Head", "mid": "Mid", "tail": "Tail"},
    **{"landbird_land": "L,L", "waterbird_water": "W,W", "landbird_water": "L,W"},
    **{"waterbird_land": "W,L", "group_mean": "Avg.", "worst_group": "Worst"},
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
    )
}


def find_suite(name: str) -> Suite:
    return SUITES[choose("suite", name, SUITES)]
