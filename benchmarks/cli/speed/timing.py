"""Times races with pytest-benchmark. A round runs every side in turn; the best lap counts."""

import gc
import os
import tempfile
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from typing import Any

import pytest
import torch

from benchmarks.cli.speed.race import OURS, Lap, Race, Side, Stopwatch
from benchmarks.engine.failures import StoppedError
from methods.data.images import forget
from methods.hardware import leaving_no_trace

Laps = dict[str, Lap]


def test_lap(benchmark: Any, turn: tuple[str, Side], timing: _Timing) -> None:
    name, side = turn
    watch = timing.watch
    watch.facts = {}
    forget()
    gc.collect()
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    # A stage sets torch's threads, and the next side must not be left with fewer.
    with leaving_no_trace(), tempfile.TemporaryDirectory(dir=timing.folder) as folder:
        try:
            units = benchmark.pedantic(lambda: side(watch, Path(folder)), setup=watch.reset)
        except torch.OutOfMemoryError:
            if name in timing.best:  # This was a larger batch of a side that has already run.
                return
            raise
    if torch.cuda.is_available():
        watch.facts["peak_gib"] = round(torch.cuda.max_memory_allocated() / 2**30, 1)
    timing.on_lap(name, lap := Lap(benchmark.stats["min"], units, watch.facts))
    timing.best[name] = max(lap, timing.best.get(name, lap), key=lambda one: one.rate)


class _Timing:
    def __init__(
        self, turns: Sequence[tuple[str, Side]], folder: Path, on_lap: Callable[[str, Lap], None]
    ) -> None:
        self.turns, self.folder, self.on_lap = turns, folder, on_lap
        self.watch, self.best, self.errors = Stopwatch(), Laps(), list[str]()

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        timer = pytest.mark.benchmark(timer=self.watch.now)
        turns = [pytest.param(turn, self, marks=timer) for turn in self.turns]
        metafunc.parametrize(("turn", "timing"), turns)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self.errors.append(report.longreprtext)


def run_race(race: Race, rounds: int, folder: Path, on_lap: Callable[[str, Lap], None]) -> Laps:
    turns = [(OURS, race.ours), *race.also.items(), *race.references.items()]
    turns += [(rival.name, side) for rival in race.rivals for side in rival.tries]
    timing = _Timing(turns * (1 if race.once else rounds), folder, on_lap)
    options = ["-c", os.devnull, "--noconftest", "-x", "-s", "--assert=plain", "--tb=short"]
    options += ["--disable-plugin-autoload", "-ppytest_benchmark.plugin", "-pno:cacheprovider"]
    options += ["--benchmark-storage", str(folder), "--rootdir", str(Path(__file__).parent)]
    with redirect_stdout(StringIO()):
        code = pytest.main([__file__, *options], [timing])
    if code == pytest.ExitCode.INTERRUPTED:
        raise KeyboardInterrupt
    if code:
        raise StoppedError("\n".join([f"Timing '{race.work}' failed.", *timing.errors]))
    return timing.best
