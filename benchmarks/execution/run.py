"""Runs whatever a plan still lacks."""

from collections.abc import Callable, Sequence

from rich.console import Console

from benchmarks.execution.local_ray import local_ray
from benchmarks.execution.progress import Display
from benchmarks.execution.schedule import Schedule, Work
from benchmarks.files import write_text
from benchmarks.graph.machine import Machine
from benchmarks.graph.stages import Stage


def execute(
    work: Sequence[Work],
    machine: Machine,
    console: Console,
    on_finish: Callable[[], None] = lambda: None,
) -> dict[Stage, str]:
    """The cause for each stage that failed. `on_finish` is called whenever some work has ended."""
    if not work:
        return {}
    schedule = Schedule(work, machine.slots)
    display = Display(console, [stage for item in work for stage in item.stages])
    reported: dict[Stage, str] = {}
    ended = 0

    def on_tick() -> None:
        nonlocal ended
        display.update([stage for item in schedule.running for stage in item.stages])
        for stage in schedule.failures.keys() - reported:
            reported[stage] = _report_failure(stage, schedule.failures[stage], console)
        if ended < schedule.ended:
            ended = schedule.ended
            on_finish()

    with display.bars, local_ray(machine):
        from benchmarks.execution.on_ray import Driver  # imports Ray, so not before `local_ray`

        Driver(schedule, machine, on_tick).run()
        on_tick()
    return reported


def _report_failure(stage: Stage, error: str, console: Console) -> str:
    cause = error.strip().splitlines()[-1]
    write_text(log := stage.job.scratch / "error.txt", error)
    console.print(f"Failed: {stage.label}: {cause}", style="red")
    console.print(f"  The whole error is in {log}")
    return cause
