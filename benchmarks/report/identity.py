"""What a trial's result depends on, apart from its seed. Trials share a cell only if this agrees.

Every argument of every stage counts, so a new input needs no entry here. Only the arguments that
the seed draws are named, and what they are drawn from counts in their place.
"""

from collections.abc import Mapping
from typing import Any

from benchmarks.graph.code import digest
from benchmarks.graph.describe import describe
from benchmarks.graph.stages import Stage
from benchmarks.suites.plan import Trial
from benchmarks.suites.trials import SuitePlan
from methods.data.images import ImageSet

DRAWN_BY_SEED = {
    *("seed", "train", "test", "labels", "groups"),
    *("counts", "span", "images", "sources", "others", "weights"),
}


def inputs_digest(trial: Trial, plan: SuitePlan, settings: Mapping[str, Any]) -> str:
    """`settings` are those that its record states. They hold the rules of the seed's draws."""
    # Seeds may differ in their numbers of shards, so equal stages count once.
    lineage = trial.result.lineage()
    stages = sorted(set(map(_undrawn, lineage)))
    # A split keeps all the classes, with the names and meta-classes that prompts use.
    splits = (stage.job.arguments.get("train") for stage in lineage)
    lists = {id(own.classes): own.classes for own in splits if isinstance(own, ImageSet)}
    classes = sorted({digest(repr(own)) for own in lists.values()})
    # Files and models reach the stages by their content, so their places do not count here.
    rules = describe(dict(sorted(settings.items())), lambda place: None)
    captions = None if trial.method.kind == "mixer" else plan.captions
    hardware = (plan.machine.device, plan.machine.precision)
    return digest(repr((stages, classes, rules, plan.data, plan.photos, captions, hardware)))


def code_digest(trial: Trial) -> str:
    """Of the present code, also where the user has let an earlier output stand for it."""
    return digest(repr(sorted({stage.job.code.digest for stage in trial.result.lineage()})))


def _undrawn(stage: Stage) -> str:
    given = {name: own for name, own in stage.given.items() if name not in DRAWN_BY_SEED}
    return repr((stage.kind, given, stage.job.code.plug_ins))
