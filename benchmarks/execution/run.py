"""Runs whatever a goal still lacks."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING

from rich.console import Console

from benchmarks.execution import plug_ins
from benchmarks.execution.failures import Failure, StoppedError, full_disk
from benchmarks.execution.local_ray import local_ray
from benchmarks.execution.progress import Display
from benchmarks.execution.schedule import Schedule
from benchmarks.files import write_text
from benchmarks.graph.audit import audit
from benchmarks.graph.goal import Goal, Work
from benchmarks.graph.job import ERROR
from benchmarks.graph.stages import Graph, Stage

if TYPE_CHECKING:
    from benchmarks.execution.workers import Workers

PATIENCE_SECONDS = 30


def check_cache(goal: Goal, console: Console) -> None:
    for stage, reason in audit(goal.lineage):
        console.print(f"Dropped from the cache: {stage.label}, since {reason}.", style="yellow")


def _unseen() -> None:
    """Nobody is told."""


def execute(
    goal: Goal, graph: Graph, console: Console, on_finish: Callable[[], None] = _unseen
) -> dict[Stage, Failure]:
    """The stages that failed. `on_finish` is called whenever some work has ended."""
    if not goal.work():
        return {}
    machine, failures = graph.machine, dict[Stage, Failure]()
    with nullcontext() if machine.cluster else local_ray(machine):
        from benchmarks.execution.workers import Workers  # imports Ray, so not before `local_ray`

        targets = {target for stage in goal.lineage for target in stage.job.code.targets}
        workers = Workers(machine, plug_ins.send(targets, graph.cache) if machine.cluster else {})
        for work, is_repair in goal.rounds(partial(check_cache, goal, console), failures):
            # No record is made of an output that the next check may drop.
            watched = _unseen if is_repair else on_finish
            failures.update(_carry_out(work, graph, workers, console, watched))
    return failures


def _carry_out(
    work: Sequence[Work],
    graph: Graph,
    workers: "Workers",
    console: Console,
    on_finish: Callable[[], None],
) -> dict[Stage, Failure]:
    from benchmarks.execution.on_ray import Driver

    schedule = Schedule(work, graph.machine.slots)
    display = Display(console, [stage for item in work for stage in item.stages])
    reported, ended = set[object](), 0

    def on_tick() -> None:
        nonlocal ended
        display.update([stage for item in schedule.running for stage in item.stages])
        if ended < schedule.ended:
            ended = schedule.ended
            on_finish()
        for stage in schedule.failures.keys() - reported:
            reported.add(stage)
            if (failure := schedule.failures[stage]).is_full_disk:
                raise StoppedError(full_disk(graph.cache))
            write_text(log := stage.job.scratch / ERROR, failure.log)
            console.print(f"Failed: {stage.label}: {failure.cause}", style="red")
            console.print(f"  The whole error is in {log}")
        for size in {w.size for w in workers.unplaced if w.waited > PATIENCE_SECONDS} - reported:
            reported.add(size)
            console.print(f"Waiting for a node with {size} free.", style="yellow")

    def on_retry(stage: Stage) -> None:
        console.print(f"A worker died in {stage.label}. Trying again.", style="yellow")

    with display.bars:
        Driver(schedule, workers, on_tick, on_retry).run()
        on_tick()
    return schedule.failures
