"""The lines of progress that a run prints where it cannot draw bars."""

import io
from types import SimpleNamespace

import pytest
from rich.console import Console

from benchmarks.engine.progress import ProgressDisplay


class Running:
    def __init__(self, effort):
        self.effort, self.job = effort, SimpleNamespace(progress=dict)


def test_a_stage_counts_as_done_even_if_it_ends_between_two_refreshes():
    quick, slow, waiting = stages = [Running(10), Running(30), Running(60)]
    waiting.job = None  # A tick must not look at a stage that has not started.
    display = ProgressDisplay(Console(file=io.StringIO()), stages, with_bars=False)
    for running in ([slow], [slow, quick], [slow]):
        display.update(running)
    display.refresh_due = 0
    display.update([slow])
    assert display.bars.tasks[0].percentage == 10


@pytest.mark.parametrize(
    ("pace", "line"), [(1.0, "Whole run 2%, 0:01:38 left\n"), (1e-15, "Whole run 0%\n")]
)
def test_the_time_left_is_stated_only_if_the_run_moves(pace, line):
    clock, printed = SimpleNamespace(seconds=0), io.StringIO()
    console = Console(file=printed, get_time=lambda: clock.seconds)
    stage = Running(100)
    display = ProgressDisplay(console, [stage], with_bars=False)
    for clock.seconds in (1, 2):
        display.bars.advance(display.overall, pace)
    console.print(display._line(display.bars.tasks[0]))
    assert printed.getvalue() == line
