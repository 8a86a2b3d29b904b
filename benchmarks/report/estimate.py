"""What a plan will cost, from its models' configurations alone: no weights are read."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from rich.filesize import decimal

from benchmarks.graph.machine import Machine
from benchmarks.graph.stages import Stage
from benchmarks.report.answer import duration
from benchmarks.report.model_size import Size, measure
from methods.data.images import load
from methods.settings import Use
from methods.text.chat import LOCAL_TOKENS
from methods.text.settings import Endpoint
from methods.text.writer import PER_REPLY
from methods.workspace import Workspace, working_in

UTILISATION = (0.5, 0.08)
"""The share of its peak that a device keeps up: with large models, and with small ones."""
PNG_BYTES_PER_PIXEL = 2
TOKENS_PER_QUESTION = 300
TOKENS_PER_CAPTION = 100  # the image's and the text's, averaged over a captioner's parts


def estimate(stages: Sequence[Stage], machine: Machine, to_download: int) -> list[str]:
    sizes: dict[str, Size] = {}
    flop = stored = images = 0.0
    for stage in stages:
        given = stage.job.arguments
        count = given["span"][1] - given["span"][0] if stage.kind == "render" else 0
        for use in _uses(stage.kind, given, count):
            if (key := use.model.model_dump_json()) not in sizes:
                with working_in(Workspace(precision="float32", models=stage.job.models)):
                    sizes[key] = measure(use.model)
            flop += use.passes * sizes[key].flop + count * sizes[key].decoding
            stored += 4 * use.stored * sizes[key].parameters
        if count:
            sides = [given["stored_size"], given["generator"] and given["generator"].size]
            side = min([*filter(None, sides)] or load(given["train"].pictures[0], 256).size)
            images += count * 4096 * math.ceil(PNG_BYTES_PER_PIXEL * side**2 / 4096)
    rate = peak_rate(machine) * machine.slots
    fastest, slowest = (duration(flop / (rate * share)) for share in UTILISATION)
    lines = [
        f"Compute: about {flop / 1e12:,.0f} TFLOP, which is {fastest} to {slowest} here.",
        f"Disk: about {decimal(int(images))} of images and {decimal(int(stored))} of weights, "
        f"and {decimal(to_download)} to download.",
    ]
    hosted = [
        s.job.arguments for s in stages if isinstance(s.job.arguments.get("writer"), Endpoint)
    ]
    if requests := sum(_replies(given["wanted"]) for given in hosted):
        lines.append(f"Endpoint: at least {requests:,} requests.")
    return lines


def _replies(wanted: Sequence[int]) -> int:
    return sum(math.ceil(count / PER_REPLY) for count in wanted)


def _uses(kind: str, given: Any, rendered: int) -> Iterator[Use]:
    match kind:
        case "tune":
            yield Use(given["generator"], 3 * given["recipe"].images_for(len(given["train"])), 1)
        case "fit" if given["generator"]:
            settings = given["method"].settings
            yield from settings.fitting_uses(given["train"].counts, given["generator"])
        case "render" if given["generator"]:
            uses = given["method"].settings.rendering_uses(given["generator"], given["sampling"])
            yield from (replace(use, passes=use.passes * rendered) for use in uses)
        case "train":
            yield from given["learner"].settings.training_uses(len(given["train"]))
        case "test-features":
            yield Use(given["learner"].settings.backbone, len(given["test"]))
        case "encode-test":
            yield Use(given["encoder"], len(given["test"]))
        case "encode-views" if not given["pool"]:
            yield Use(given["encoder"], given["views"] * len(given["train"]))
        case "tune-vlm":
            images = given["settings"].training.images_for(len(given["train"]))
            yield Use(given["settings"].model, 3 * TOKENS_PER_QUESTION * images)
        case "question-vlm":
            yield Use(given["settings"].model, TOKENS_PER_QUESTION * len(given["test"]))
        case "caption":
            yield Use(given["model"], TOKENS_PER_CAPTION * len(given["images"]))
        case "write" if not isinstance(given["writer"], Endpoint):
            yield Use(given["writer"], 2 * LOCAL_TOKENS * _replies(given["wanted"]))


def peak_rate(machine: Machine) -> float:
    """FLOP a second of one slot, in large matrix products."""
    machine.occupy()
    side = 8192 if machine.device == "cuda" else 1024
    matrix = torch.randn(side, side, device=machine.device).to(getattr(torch, machine.precision))
    seconds = []
    for _ in range(4):
        started = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        seconds.append(time.perf_counter() - started)
    return 2 * side**3 / min(seconds)
