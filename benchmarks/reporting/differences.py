"""What differs between two records of one trial."""

import json
from collections.abc import Iterator

from benchmarks.reporting.records import Record
from benchmarks.suites.tree import flatten

STATED = ("version", "processor", "precision", "threads", "libraries")
DIGESTS = {
    "data": "The dataset's images or labels differ.",
    "split": "The seed's training images differ.",
    "code": "The code of some of its stages differs.",
}


def score_differences(then: Record, now: Record) -> Iterator[str]:
    for name in dict.fromkeys([*then.metrics, *now.metrics]):
        old, new = then.metrics.get(name), now.metrics.get(name)
        if old is not None and new is not None and old != new:
            yield f"{name}: {old:.4g}, now {new:.4g} ({new - old:+.2g})"
        elif old != new and name in then.metrics:
            yield f"{name}: {old}, now {new}"
    if then.outcomes and now.outcomes and then.outcomes != now.outcomes:
        yield "Other test images are right."


def condition_differences(then: Record, now: Record) -> Iterator[str]:
    """Only of what both state, since an earlier release recorded less."""
    old, new = (
        dict(flatten({key: record.provenance.get(key) for key in STATED} | record.settings))
        for record in (then, now)
    )
    for key in (key for key in old if key in new and old[key] != new[key]):
        yield f"{key}: {json.dumps(old[key])}, now {json.dumps(new[key])}"
    for key, text in DIGESTS.items():
        if then.provenance.get(key, now.provenance.get(key)) != now.provenance.get(key):
            yield text
    for name, digest in then.provenance.get("weights", {}).items():
        if now.provenance["weights"].get(name, digest) != digest:
            yield f"The weights of {name} differ."
