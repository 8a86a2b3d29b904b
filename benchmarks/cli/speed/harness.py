"""What the harness itself costs: overhead, scaling, a rerun, and memory."""

import json
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from benchmarks.cli.speed.commands import python
from benchmarks.cli.speed.race import OURS, Lap, Race, Rival, Stopwatch, row
from benchmarks.cli.speed.workload import Workload
from benchmarks.engine.manifest import SUMMARY

ALONE = "one worker"
RERUN_SECONDS = 3
POOLS = (20_000, 60_000)


def _run(load: Workload, folder: Path, *options: str) -> None:
    more = (f"--set={setting}" for setting in load.more)
    python("-m", "benchmarks", "run", "--suite=longtail", "--out", folder, *options, *more)


def scaling(load: Workload) -> Race:
    """The README's main job, for two seeds."""

    def main_job(workers: int, watch: Stopwatch, folder: Path) -> float:
        options = ("--methods=sca,da-fusion", "--seeds=0,1", "--set=threads=1")
        run = partial(_run, load, folder, *options, f"--set=workers={workers}")
        run()
        watch.stop()
        summaries = map(json.loads, map(Path.read_bytes, folder.glob(f"cache/*/*/{SUMMARY}")))
        watch.facts["in_stages"] = sum(stage["seconds"] for stage in summaries)
        started = time.perf_counter()
        run()
        watch.facts["rerun"] = time.perf_counter() - started
        return 1

    def more(laps: Mapping[str, Lap]) -> list[dict[str, Any]]:
        alone, rerun = laps[ALONE], max(lap.facts["rerun"] for lap in laps.values())
        share, limit = alone.facts["in_stages"] / alone.seconds, f"{RERUN_SECONDS} s"
        return [
            row(
                "Time inside stages", "the whole run", share, 0.95, seconds=round(alone.seconds, 1)
            ),
            row("A cached rerun", limit, RERUN_SECONDS / rerun, 1, seconds=round(rerun, 2)),
        ]

    rivals = [Rival(ALONE, 1.8, [partial(main_job, 1)])]
    return Race("Two workers", "runs", partial(main_job, 2), rivals, once=True, more=more)


def memory(load: Workload) -> Race:
    def with_pool(images: int, watch: Stopwatch, folder: Path) -> float:
        options = ("--methods=copies", "--rebalance=lws", "--seeds=0", "--profile=smoke")
        pool = f"--set=pool={{floor={images // 30}, shard_size=1024}}"
        with ThreadPoolExecutor(1) as thread:
            run, peak = thread.submit(_run, load, folder, *options, pool, "--set=workers=1"), 0
            while not run.done():
                peak = max(peak, _held())
                time.sleep(0.25)
        run.result()
        watch.facts["gib"] = round(peak / 2**30, 2)
        return 1

    def more(laps: Mapping[str, Lap]) -> list[dict[str, Any]]:
        small, large = (laps[name].facts["gib"] for name in (OURS, "large"))
        work, baseline = f"Memory, {POOLS[1]:,} images", f"{POOLS[0]:,} images"
        return [row(work, baseline, small / large, 0.95, gib=large, baseline_gib=small)]

    small, large = (partial(with_pool, images) for images in POOLS)
    return Race("Memory", "runs", small, [], once=True, also={"large": large}, more=more)


def _held() -> int:
    """The memory of all the processes that this one has started, without mapped files."""
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            memory = process.memory_info()
            total += memory.rss - getattr(memory, "shared", 0)
    return total
