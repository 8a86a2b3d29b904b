"""Runs the stages that a command still lacks. The driver owns the graph, so no worker waits."""

import traceback
from bdb import BdbQuit
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Protocol

from rich.console import Console
from threadpoolctl import threadpool_limits

from benchmarks.engine.cache import run_folder
from benchmarks.engine.failures import Failure, StoppedError, full_disk
from benchmarks.engine.graph import Graph, Stage, Targets
from benchmarks.engine.job import ERROR, JobRunner
from benchmarks.engine.local_ray import local_ray
from benchmarks.engine.progress import ProgressDisplay
from benchmarks.engine.schedule import Schedule, machine_for
from benchmarks.engine.shipping import JobPacker, send_plug_ins
from benchmarks.files import write_text

Ended = tuple[Stage, Failure | None]


class Executor(Protocol):
    slots: int
    """How many stages it runs at once."""

    def advance(self, started: Sequence[Stage], on_progress: Callable[[], None]) -> list[Ended]:
        """Takes on the `started` stages, works for a while, and returns those that have ended."""


class InProcessExecutor:
    """Runs one stage at a time in this process, where prints show and breakpoints stop."""

    slots = 1

    def __init__(self) -> None:
        self.runner = JobRunner()

    def advance(self, started: Sequence[Stage], on_progress: Callable[[], None]) -> list[Ended]:
        (stage,) = started
        try:
            # A worker has as many threads, and their number changes the rounding.
            with threadpool_limits(stage.job.machine.threads):
                self.runner.run(stage.job, on_progress)
        except BdbQuit:
            raise StoppedError("The debugger was quit.") from None
        except Exception:
            return [(stage, Failure.of(traceback.format_exc()))]
        return [(stage, None)]


def check_cache(targets: Targets, console: Console) -> None:
    """Drops the cached outputs that cannot be trusted, and tells the user."""
    for stage, reason in targets.audit():
        console.print(f"Dropped from the cache: {stage.label}, since {reason}.", style="yellow")


def execute(
    targets: Targets, graph: Graph, console: Console, on_finish: Callable[[], None] | None = None
) -> dict[Stage, Failure]:
    """Runs what is missing, calls `on_finish` as stages end, and returns those that failed."""
    failures: dict[Stage, Failure] = {}
    if not targets.missing():
        return failures
    with _executor_for(targets, graph, console) as executor:
        for stages, is_repair in targets.rounds(partial(check_cache, targets, console), failures):
            # No record is made of an output that the check after a repair may drop.
            failures.update(
                _run(stages, executor, graph, console, None if is_repair else on_finish)
            )
    return failures


@contextmanager
def _executor_for(targets: Targets, graph: Graph, console: Console) -> Iterator[Executor]:
    machine = machine_for(targets.missing(), graph.machine)
    if machine.in_process:
        from methods.hardware import leaving_no_trace  # It imports torch.

        with leaving_no_trace():
            yield InProcessExecutor()
        return
    with (
        nullcontext() if machine.cluster else local_ray(machine),
        run_folder(graph.cache) as folder,
    ):
        # This imports Ray, which must not happen before `local_ray` has prepared it.
        from benchmarks.engine.ray_executor import RayExecutor

        code = {target for stage in targets.lineage for target in stage.job.code.targets}
        plug_ins = send_plug_ins(code, graph.cache) if machine.cluster else {}
        yield RayExecutor(machine, JobPacker(folder), plug_ins, console)


def _run(
    stages: Sequence[Stage],
    executor: Executor,
    graph: Graph,
    console: Console,
    on_finish: Callable[[], None] | None,
) -> dict[Stage, Failure]:
    schedule = Schedule(stages, executor.slots)
    # Bars would be drawn over a debugger's prompt.
    display = ProgressDisplay(console, stages, with_bars=not graph.machine.in_process)
    with display.bars:
        while not schedule.is_over:
            started = schedule.start()
            display.update(schedule.running)
            ended = executor.advance(started, lambda: display.update(schedule.running))
            for stage, failure in ended:
                schedule.finish(stage, failure)
                if stage in schedule.failures:
                    _report_failure(stage, schedule.failures[stage], graph.cache, console)
            # No trial ends with a shard, and there may be thousands of both.
            if on_finish and not all(stage.spec.is_shard for stage, _ in ended):
                on_finish()
    return schedule.failures


def _report_failure(stage: Stage, failure: Failure, cache: Path, console: Console) -> None:
    if failure.is_full_disk:
        raise StoppedError(full_disk(cache))
    write_text(log := stage.job.scratch / ERROR, failure.log)
    console.print(f"Failed: {stage.label}: {failure.cause}", style="red")
    console.print(f"  The whole error is in {log}")
