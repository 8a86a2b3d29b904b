"""Runs one stage in this process, and reads its rates from the progress that it reports."""

import time
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import psutil
import torch

from benchmarks.engine.graph import Stage
from benchmarks.reporting.rates import Rate, work_of
from methods import hardware
from methods.memory import release_gpu
from methods.workspace import Workspace, working_in


class Timed(NamedTuple):
    rates: list[Rate]
    peak_bytes: int
    warnings: list[str]


class _Report(NamedTuple):
    activity: str
    done: int
    total: int
    time: float


def run_timed(stage: Stage) -> Timed:
    """Its inputs must have run. Nothing is sealed or checkpointed, since nothing is kept."""
    on_gpu, reports, warnings = hardware.device().type == "cuda", list[_Report](), list[str]()
    peak = 0

    def report(activity: str, done: int, total: int) -> None:
        nonlocal peak
        if on_gpu:
            torch.cuda.synchronize()
        used = torch.cuda.max_memory_reserved() if on_gpu else psutil.Process().memory_info().rss
        peak = max(peak, used)
        reports.append(_Report(activity, done, total, time.perf_counter()))

    release_gpu()
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    job = stage.job
    job.machine.limit_threads()
    job.folder.mkdir(parents=True)
    workspace = Workspace(
        precision=job.machine.precision, models=job.models, report=report, warn=warnings.append
    )
    with working_in(workspace):
        job.spec.call_function(job.folder)
    activities = [list(group) for _, group in groupby(reports, lambda r: (r.activity, r.total))]
    stored = sum(file.stat().st_size for file in job.folder.rglob("*.safetensors"))
    work, rates = [item for item in work_of(job.spec) if item.cost.passes], []
    for item in [item for item in work if item.cost.steps] or work[:1]:
        if steps := item.cost.steps:  # A training reports each of its steps, and then its end.
            fitting = [a for a in activities if [r.done for r in a] == list(range(steps + 1))]
        else:
            fitting = [a for a in activities if a[-1].done > a[0].done]
        if fitting:
            activities.remove(fitting[0])
            seconds = _whole_time(fitting[0]) / item.cost.passes
            rates.append(Rate(key=item.key, seconds=seconds, peak_bytes=peak))
    if rates and rates[-1].key.is_training:
        rates[-1] = rates[-1].model_copy(update={"stored_bytes": stored})
    return Timed(rates, peak, warnings)


def _whole_time(reports: Sequence[_Report]) -> float:
    """What the activity would take at its pace after the first batch, which warms up."""
    last = reports[-1]
    first = next((r for r in reports if reports[0].done < r.done < last.done), reports[0])
    return (last.time - first.time) / (last.done - first.done) * last.total
