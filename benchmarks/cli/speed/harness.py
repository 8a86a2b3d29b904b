"""What the harness itself costs: overhead, scaling, and a large pool's memory and rerun."""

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
from benchmarks.miniature.species import SPECIES

ALONE = "one worker"
POOLS, SHARD = (200_000, 600_000), 1024


def _run(load: Workload, folder: Path, *options: str) -> None:
    more = (f"--set={setting}" for setting in load.more)
    python("-m", "benchmarks", "run", "--suite=longtail", "--out", folder, *options, *more)


def scaling(load: Workload) -> Race:
    """Eight classifiers on the aviary."""

    def job(workers: int, watch: Stopwatch, folder: Path) -> float:
        options = ("--methods=mixup,cutmix,copies", "--seeds=0,1", "--set=threads=1")
        _run(load, folder, *options, f"--set=workers={workers}")
        watch.stop()
        summaries = map(json.loads, map(Path.read_bytes, folder.glob(f"cache/*/*/{SUMMARY}")))
        watch.facts["in_stages"] = sum(stage["seconds"] for stage in summaries)
        return 1

    def more(laps: Mapping[str, Lap]) -> list[dict[str, Any]]:
        inside, whole = laps[ALONE].facts["in_stages"], laps[ALONE].seconds
        seconds = {"seconds": round(inside), "baseline_seconds": round(whole)}
        return [row("Time inside stages", "the whole run", inside / whole, 0.95, **seconds)]

    rivals = [Rival(ALONE, 1.8, [partial(job, 1)])]
    return Race("Two workers", "runs", partial(job, 2), rivals, once=True, more=more)


def large_pool(load: Workload) -> Race:
    """`copies` with LWS in `smoke`, so that the harness does most of the work."""

    def with_pool(images: int, watch: Stopwatch, folder: Path) -> float:
        options = ("--methods=copies", "--rebalance=lws", "--seeds=0", "--profile=smoke")
        pool = f"--set=pool={{floor={images // len(SPECIES)}, shard_size={SHARD}}}"
        run = partial(_run, load, folder, *options, pool, "--set=workers=1")
        peak = driver = 0.0
        with ThreadPoolExecutor(1) as thread:
            running = thread.submit(run)
            while not running.done():
                peak, driver = max(peak, _held()), max(driver, _driver_seconds())
                time.sleep(0.25)
        running.result()
        started = time.perf_counter()
        run()
        watch.facts["seconds"] = round(time.perf_counter() - started, 1)
        watch.facts["gib"] = round(peak / 2**30, 2)
        watch.facts["ms"] = round(1000 * driver / (images / SHARD))
        return 1

    def more(laps: Mapping[str, Lap]) -> list[dict[str, Any]]:
        works = {"gib": "Memory", "ms": "The driver's time a shard", "seconds": "A cached rerun"}
        rows = []
        for unit, work in works.items():
            small, large = (laps[name].facts[unit] for name in (OURS, "large"))
            amounts = {unit: large, f"baseline_{unit}": small}
            title, baseline = f"{work}, {POOLS[1]:,} images", f"{POOLS[0]:,} images"
            rows.append(row(title, baseline, small / large, None, **amounts))
        return rows

    small, large = (partial(with_pool, images) for images in POOLS)
    return Race(
        "A large pool", "runs", small, [], once=True, references={"large": large}, more=more
    )


def _driver_seconds() -> float:
    """The CPU time of the command that this process has started, without its workers'."""
    with suppress(psutil.Error):
        return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())
    return 0


def _held() -> int:
    """The memory of all the processes that this one has started, without mapped files."""
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            memory = process.memory_info()
            total += memory.rss - getattr(memory, "shared", 0)
    return total
