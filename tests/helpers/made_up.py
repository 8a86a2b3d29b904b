"""Records with chosen scores, for tests of what is derived from records."""

from base64 import b64encode

import numpy as np

from benchmarks.engine.code import digest
from benchmarks.reporting.records import Outcomes, Record


def record(method, seed, top1=50.0, *, hits=None, metrics=(), settings=(), provenance=(), **more):
    fields = {"suite": "longtail", "dataset": "aviary", "profile": "mini", "backbone": "net"}
    if hits is not None:
        top1 = 100 * np.mean(hits)
        more["outcomes"] = Outcomes(strata=[len(hits)], hits=b64encode(np.packbits(hits)).decode())
    fields |= {
        "method": method,
        "rebalance": None,
        "seed": seed,
        "metrics": {"top1": top1, "head": 90.0, "mid": None, "tail": top1 / 2} | dict(metrics),
        "classes": {"name": ["a", "b"], "real": [9, 1], "top1": [90.0, top1]}
        | dict.fromkeys(("synthetic", "kept"), (0, 0)),
        "settings": {"classifier": {"rate": 1}} | dict(settings),
        "provenance": {"split": seed, "recipe": "a"} | dict(provenance),
        "cost": {"seconds": {"train": 10.0 * len(method)}},
    } | more
    return Record(id=digest(repr(fields)), **fields)


def seeds(method, values, **more):
    return [record(method, seed, value, **more) for seed, value in enumerate(values)]
