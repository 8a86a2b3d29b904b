"""Progress bars with the time left: one for the run, and one for each stage under way."""

import time
from collections.abc import Sequence
from datetime import timedelta

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    Task,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)

from benchmarks.engine.graph import Stage

REFRESH_SECONDS = 0.5
LOG_SECONDS = 30
"""Without bars, a line of progress is printed this often."""
LONGEST_SECONDS = 10**9


class ProgressDisplay:
    def __init__(self, console: Console, stages: Sequence[Stage], with_bars: bool) -> None:
        self.console = console
        self.bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            console=console,
            transient=True,
            auto_refresh=False,
            speed_estimate_period=3600,
            disable=not (with_bars and console.is_terminal),
        )
        self.total = sum(stage.effort for stage in stages)
        self.overall = self.bars.add_task("Whole run", total=self.total)
        self.active: dict[tuple[Stage, str], TaskID] = {}
        self.shares: dict[Stage, float] = {}
        """How far along each stage under way is."""
        self.ended = 0.0
        self.refresh_due, self.log_due = 0.0, time.monotonic() + LOG_SECONDS

    def update(self, running: list[Stage]) -> None:
        """Call it when a stage starts, too. One that is no longer `running` counts as done."""
        self.ended += sum(stage.effort for stage in self.shares.keys() - set(running))
        self.shares = {stage: self.shares.get(stage, 0.0) for stage in running}
        now = time.monotonic()
        if now < self.refresh_due:
            return
        self.refresh_due = now + REFRESH_SECONDS
        before, self.active = self.active, {}
        for stage in running:
            if state := stage.job.progress():
                key = (stage, state["activity"])
                if key not in before:
                    before[key] = self.bars.add_task(f"  {stage.label} · {state['activity']}")
                self.active[key] = bar = before.pop(key)
                self.bars.update(bar, completed=state["done"], total=state["total"])
                self.shares[stage] = self._share(stage, state["seconds"], bar)
        for bar in before.values():
            self.bars.remove_task(bar)
        under_way = sum(stage.effort * share for stage, share in self.shares.items())
        self.bars.update(self.overall, completed=self.ended + under_way)
        self.bars.refresh()
        if self.bars.disable and now >= self.log_due:
            self.log_due = now + LOG_SECONDS
            self.console.print(
                " | ".join(self._line(task) for task in self.bars.tasks), style="dim"
            )

    def _share(self, stage: Stage, seconds: float, bar: TaskID) -> float:
        """How far along a stage is, if its present activity is its last."""
        left = next(task.time_remaining for task in self.bars.tasks if task.id == bar)
        return seconds / (seconds + left) if left else self.shares.get(stage, 0.0)

    @staticmethod
    def _line(task: Task) -> str:
        left = task.time_remaining
        # A pace of almost nothing gives a time that no clock can hold.
        remaining = (
            "" if left is None or left > LONGEST_SECONDS else f", {timedelta(seconds=left)} left"
        )
        return f"{task.description.strip()} {task.percentage:.0f}%{remaining}"
