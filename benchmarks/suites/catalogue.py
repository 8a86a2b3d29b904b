"""Every suite by name."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from methods.entry import Entry
from methods.errors import choose

_OF_BACKGROUNDS = {
    **{"landbird_land": "L,L", "waterbird_water": "W,W", "landbird_water": "L,W"},
    **{"waterbird_land": "W,L", "group_mean": "Avg.", "worst_group": "Worst"},
}
METRICS = {
    **{"top1": "Top-1", "top5": "Top-5", "balanced": "Balanced"},
    **{"head": "Head", "mid": "Mid", "tail": "Tail"},
    **_OF_BACKGROUNDS,
    "unreadable": "Unreadable",
    **{"dreamsim": "DreamSim ↓", "vendi": "Vendi ↑", "clip_t": "CLIP-T ↑"},
    **{"gen_top1": "Gen. top-1", "gen_top5": "Gen. top-5"},
    **{"traits": "All traits", "habitat": "Habitat"},
    **{"subject": "Subject alone", "background": "Background alone"},
}
"""Each one's heading, by its name in records."""
_OF_POOLS = ("dreamsim", "vendi", "clip_t", "gen_top1", "gen_top5", "traits", "habitat")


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
    measures_pools: bool = False
    always: tuple[str, ...] = ("vanilla",)
    """The methods that it has, whichever are named."""


SUITES = {
    suite.name: suite
    for suite in (
        Suite(
            name="conventional",
            title="Conventional accuracy (%)",
            summary="The whole training split, end to end (Table 1)",
            columns=("top1", "top5"),
            settings={"pool": {"floor": 1}},
        ),
        Suite(
            name="fewshot",
            title="Few-shot accuracy (%)",
            summary="Ten images a class, on a frozen backbone (Tables 2 and 9)",
            columns=("top1", "top5"),
            few_shot=True,
        ),
        Suite(
            name="longtail",
            title="Long-tail accuracy (%)",
            summary="Long-tailed training data; head, mid and tail accuracy (Table 3)",
            columns=("top1", "head", "mid", "tail"),
        ),
        Suite(
            name="ood",
            title="Out-of-distribution accuracy (%)",
            summary="Five images a class; tested on birds against other backgrounds (Table 4)",
            columns=tuple(_OF_BACKGROUNDS),
            headline="group_mean",
            settings={"fewshot": {"shots": 5}},
            few_shot=True,
            shifted=True,
        ),
        Suite(
            name="sweep",
            title="Accuracy (%) by K and P",
            summary="Accuracy against the pool's size K and its share P of a batch (Figure 4)",
        ),
        Suite(
            name="vlm",
            title="Multiple-choice accuracy (%)",
            summary="Ten images a class; questions to a vision-language model (Table 10)",
            columns=("top1", "unreadable"),
            few_shot=True,
            always=("zero-shot", "vanilla"),
        ),
        Suite(
            name="quality",
            title="Image quality",
            summary="Fidelity and diversity of the unfiltered pools (Tables 5, 11 and 12)",
            columns=_OF_POOLS,
            measures_pools=True,
            always=("copies",),
        ),
        Suite(
            name="ablation",
            title="Ablations",
            summary="Image quality and top-1, by default of SCA without each part (Table 6)",
            columns=(*_OF_POOLS, "top1"),
            measures_pools=True,
        ),
    )
}


def find_suite(name: str) -> Suite:
    return SUITES[choose("suite", name, SUITES)]


def misfit(entry: Entry, suite: Suite) -> str | None:
    """Why a method or a re-balancer cannot run in a suite, if it cannot."""
    if entry.name in suite.always:
        return None
    if entry.name == "zero-shot":
        return "a classifier knows no class before it is trained"
    if suite.name == "vlm":
        return {
            "mixer": "a question has one right answer, and a mixed image has none",
            "learner": "it brings its own model",
            "rebalancer": "a language model has no last layer of classes",
        }.get(entry.kind)
    if suite.name == "quality" and entry.kind != "synthesizer":
        return "it makes no images. The suite's `copies` row has the real ones"
    if suite.name == "sweep" and entry.kind in ("mixer", "learner"):
        return "it makes no images, and so has no K or P"
    return None
