"""How much of which models each kind of stage takes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from benchmarks.graph.source import is_plug_in
from benchmarks.graph.stages import Stage
from methods.contracts import Synthesizer
from methods.loading import resolve
from methods.settings import ModelSettings, Recipe, Use
from methods.text.chat import LOCAL_TOKENS
from methods.text.settings import Endpoint
from methods.text.writer import PER_REPLY

TOKENS_PER_QUESTION = 300
TOKENS_PER_CAPTION = 100  # the image's and the text's, averaged over a captioner's parts


def uses_of(stage: Stage) -> Iterator[Use]:
    given = stage.job.arguments
    match stage.kind:
        case "tune":
            yield Use(given["generator"], 3 * given["recipe"].images_for(len(given["train"])), 1)
        case "fit" | "train":
            yield from _declared_training(stage) or _guessed_training(stage)
        case "render" if given["generator"]:
            uses = given["method"].settings.rendering_uses(given["generator"], given["sampling"])
            yield from (replace(use, passes=use.passes * rendered_by(stage)) for use in uses)
        case "test-features":
            yield Use(given["learner"].settings.backbone, len(given["test"]))
        case "train-features":
            images = len(given["train"]) + _pool_images(stage)
            yield Use(given["learner"].settings.backbone, given["views"] * images)
        case "encode-test":
            yield Use(given["encoder"], len(given["test"]))
        case "encode-views":
            images = _pool_images(stage) if given["pool"] else len(given["train"])
            yield Use(given["encoder"], given["views"] * images)
        case "vendi" | "clip-t" | "published-expert":
            (model,) = (own for own in given.values() if isinstance(own, ModelSettings))
            yield Use(model, _sampled_images(stage))
        case "own-expert":
            yield Use(given["learner"].settings.backbone, _sampled_images(stage))
        case "tune-vlm":
            images = given["settings"].training.images_for(len(given["train"]))
            yield Use(given["settings"].model, 3 * TOKENS_PER_QUESTION * images)
        case "question-vlm":
            yield Use(given["settings"].model, TOKENS_PER_QUESTION * len(given["test"]))
        case "caption":
            yield Use(given["model"], TOKENS_PER_CAPTION * len(given["images"]))
        case "write" if not isinstance(given["writer"], Endpoint):
            yield Use(given["writer"], 2 * LOCAL_TOKENS * replies(given["wanted"]))


def caveat_of(stage: Stage) -> str | None:
    """What the estimate has guessed of the stage, or has left out."""
    if stage.kind == "dreamsim":
        return "Not counted: DreamSim."
    if stage.kind not in ("fit", "train") or not _plug_in_trains(stage):
        return None
    if _declared_training(stage):
        return None
    who = stage.label.partition(" · ")[0]
    hook = "fitting_uses" if stage.kind == "fit" else "training_uses"
    if _guessed_training(stage):
        return f"{who}'s training is guessed from its recipes. Its settings can define {hook}."
    return f"Not counted: {who}'s training. Its settings can define {hook} to say what it takes."


def rendered_by(stage: Stage) -> int:
    start, stop = stage.job.arguments["span"] if stage.kind == "render" else (0, 0)
    return int(stop - start)


def replies(wanted: Sequence[int]) -> int:
    return sum(math.ceil(count / PER_REPLY) for count in wanted)


def _method_of(stage: Stage) -> Any:
    return stage.job.arguments["method" if stage.kind == "fit" else "learner"]


def _plug_in_trains(stage: Stage) -> bool:
    method = _method_of(stage)
    if not is_plug_in(method.target):
        return False
    return bool(resolve(method.target).fit is not Synthesizer.fit)


def _declared_training(stage: Stage) -> list[Use]:
    given, settings = stage.job.arguments, _method_of(stage).settings
    if stage.kind == "train":
        return list(settings.training_uses(len(given["train"])))
    return list(settings.fitting_uses(given["train"].counts, given["generator"]))


def _guessed_training(stage: Stage) -> list[Use]:
    """Each `Recipe` in a plug-in's settings, taken to train its generator or else its model."""
    if not _plug_in_trains(stage):
        return []
    given, parts = stage.job.arguments, list(_nested(_method_of(stage).settings))
    models = [given.get("generator"), *parts]
    model = next((m for m in models if isinstance(m, ModelSettings) and m.library != "files"), None)
    recipes = (part for part in parts if isinstance(part, Recipe))
    return [Use(model, 3 * own.images_for(len(given["train"]))) for own in recipes if model]


def _nested(settings: BaseModel) -> Iterator[BaseModel]:
    for _, value in settings:
        if isinstance(value, BaseModel):
            yield value
            yield from _nested(value)


def _pool_images(stage: Stage) -> int:
    """Of the pool that the stage reads, before any filter."""
    for pool in (up for up in stage.inputs if up.kind == "select"):
        made = sum(rendered_by(s) + len(s.job.arguments.get("images", ())) for s in pool.inputs)
        return int(min(made, sum(pool.job.arguments["counts"])))
    return 0


def _sampled_images(stage: Stage) -> int:
    (sample,) = (up for up in stage.inputs if up.kind == "sample-pool")
    return int(sample.job.arguments["images"])
