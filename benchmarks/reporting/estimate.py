"""What a plan will cost, from its models' configurations alone: no weights are read."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from rich.filesize import decimal

from benchmarks import __version__
from benchmarks.engine.cache import METADATA_FOLDER
from benchmarks.engine.code import digest, library_versions
from benchmarks.engine.graph import Stage
from benchmarks.engine.machine import Machine, host
from benchmarks.files import write_json
from benchmarks.reporting.rates import Rates, Size, image_bytes, work_of
from benchmarks.reporting.verdict import duration
from benchmarks.stages import specs
from methods.data.images import load
from methods.settings import ModelSettings
from methods.text.settings import Endpoint
from methods.workspace import Workspace, working_in

MEASURING = "benchmarks.reporting.measuring"
"""It imports torch, and measuring a model imports its library. Together they take seconds."""
UTILISATION = (0.5, 0.08)
"""The share of its peak that a device keeps up: with large models, and with small ones."""
TRAINED_BYTES = 16
"""For each trained weight: itself in float32, its gradient, and AdamW's two averages."""


def _remembered(cache: Path, question: object, answer: Callable[[], Any]) -> Any:
    """Keeps the answer in the cache, so that the next dry run imports no model's library."""
    name = digest(repr((question, __version__, library_versions())))
    file = cache / METADATA_FOLDER / "measured" / f"{name}.json"
    with suppress(FileNotFoundError, ValueError):
        return json.loads(file.read_bytes())
    write_json(file, found := answer())
    return found


def _size_of(model: ModelSettings, stage: Stage, cache: Path) -> Size:
    def measure() -> Size:
        with working_in(Workspace(precision="float32", models=stage.job.models)):
            return resolve_name(f"{MEASURING}:measure")(model)

    files = stage.models[model.model].digest if model.model in stage.models else None
    return Size(*_remembered(cache, (model.model_dump_json(), files), measure))


def _peak_flops(machine: Machine, cache: Path) -> float:
    question = (host(), machine.device, machine.precision, machine.threads)
    return _remembered(cache, question, lambda: resolve_name(f"{MEASURING}:peak_flops")(machine))


def estimate(stages: Sequence[Stage], machine: Machine, to_download: int, cache: Path) -> list[str]:
    rates = Rates.read(cache)
    sizes: dict[str, Size] = {}
    flop = stored = images = memory = 0.0
    weight_bytes = 4 if machine.precision == "float32" else 2
    for stage in stages:
        spec, held, decoded = stage.spec, 0.0, 0
        if isinstance(spec, specs.Render):
            sides = [spec.stored_size, spec.generator.size if spec.generator else None]
            side = min([*filter(None, sides)] or load(spec.train.pictures[0], 256).size)
            images += spec.image_count * image_bytes(side)
            # A tiny decoder's arithmetic is too little to count.
            decoded = 0 if spec.sampling and spec.sampling.decoder else spec.image_count
        for cost in spec.compute_costs():
            if (key := cost.model.model_dump_json()) not in sizes:
                sizes[key] = _size_of(cost.model, stage, cache)
            flop += cost.passes * sizes[key].flop + decoded * sizes[key].decoding
            stored += 4 * cost.stored * sizes[key].parameters
            held += (weight_bytes + TRAINED_BYTES * cost.stored) * sizes[key].parameters
        memory = max(memory, held)
    measured = rates and rates.total(item for stage in stages for item in work_of(stage.spec))
    lines = [f"Compute: about {flop / 1e12:,.0f} TFLOP, which is "]
    if rates and measured and measured.seconds and not measured.unmeasured:
        lines[0] += (
            f"{duration(measured.seconds)} of one worker, at the rates that `doctor` measured on "
            f"{rates.machine}."
        )
        lines.append(f"Memory: {decimal(measured.peak_bytes)} for a worker, as `doctor` measured.")
    else:
        flops = _peak_flops(machine, cache) * machine.slots
        fastest, slowest = (duration(flop / (flops * share)) for share in UTILISATION)
        lines[0] += f"{fastest} to {slowest} here. `doctor` measures these models' rates."
        lines.append(
            f"Memory: at least {decimal(int(memory))} for a worker's main weights and optimiser "
            "state, by arithmetic. Activations come on top."
        )
    lines.append(
        f"Disk: about {decimal(int(images))} of images and {decimal(int(stored))} of weights, "
        f"and {decimal(to_download)} to download."
    )
    writing = (stage.spec for stage in stages if isinstance(stage.spec, specs.WritePrompts))
    if requests := sum(spec.replies for spec in writing if isinstance(spec.writer, Endpoint)):
        lines.append(f"Endpoint: at least {requests:,} requests.")
    return [*lines, *dict.fromkeys(filter(None, (stage.spec.cost_caveat() for stage in stages)))]
