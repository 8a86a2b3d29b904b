"""What a trial cost, from the times that its stages recorded."""

from collections import Counter
from typing import Any

from benchmarks.suites.plan import Trial


def cost_of(trial: Trial, pool_size: int) -> dict[str, Any]:
    """With the stages that it shares with other trials, and without measuring its pool."""
    lineage = (trial.unmeasured or trial.result).lineage()
    spans = (stage.job.arguments["span"] for stage in lineage if stage.kind == "render")
    rendered = sum(stop - start for start, stop in spans)
    seconds, fitting = Counter[str](), 0.0
    for stage in (stage for stage in lineage if stage.job.is_done):  # unless deleted since
        summary = stage.job.summary()
        # A point of a sweep takes only a part of what was rendered.
        share = pool_size / rendered if stage.kind == "render" else 1
        seconds[stage.kind] += summary["seconds"] * summary["replicas"] * share
        fitting += summary["seconds"] * (stage.kind in ("tune", "fit"))
    return {
        "seconds": {kind: round(total, 1) for kind, total in seconds.items()},
        "fitting_minutes": round(fitting / 60, 3),
    }
