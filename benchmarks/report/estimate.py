"""What a plan will cost, from its models' configurations alone: no weights are read."""

import math
import time
from collections.abc import Sequence

import torch
from rich.filesize import decimal

from benchmarks.graph.machine import Machine
from benchmarks.graph.stages import Stage
from benchmarks.report.answer import duration
from benchmarks.report.model_size import Size, measure
from benchmarks.report.uses import caveat_of, rendered_by, replies, uses_of
from methods.data.images import load
from methods.text.settings import Endpoint
from methods.workspace import Workspace, working_in

UTILISATION = (0.5, 0.08)
"""The share of its peak that a device keeps up: with large models, and with small ones."""
PNG_BYTES_PER_PIXEL = 2


def estimate(stages: Sequence[Stage], machine: Machine, to_download: int) -> list[str]:
    sizes: dict[str, Size] = {}
    flop = stored = images = 0.0
    for stage in stages:
        given = stage.job.arguments
        count = rendered_by(stage)
        for use in uses_of(stage):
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
    if requests := sum(replies(given["wanted"]) for given in hosted):
        lines.append(f"Endpoint: at least {requests:,} requests.")
    return [*lines, *dict.fromkeys(filter(None, map(caveat_of, stages)))]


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
