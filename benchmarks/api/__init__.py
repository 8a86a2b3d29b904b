"""The Python interface, and the one room that joins plans, the engine and reports.

The names below are the public ones. Each is imported when it is first used, since the command line
imports this package too, and must refuse bad input before torch has loaded.
"""

from importlib import import_module
from typing import Any

from benchmarks.shadowing import refuse_namesakes

_MODULES = {
    "Augmenter": "benchmarks.api.augmenter",
    "Classifier": "benchmarks.api.classifier",
    "MixedDataset": "benchmarks.api.mixed",
    "run_suite": "benchmarks.api.suite_runs",
    "load_results": "benchmarks.api.results",
    "InputError": "methods.errors",
    "Protocol": "benchmarks.suites.suite",
    **dict.fromkeys(
        ("Dataset", "DatasetEntry", "TestSet", "photo_set"), "benchmarks.datasets.dataset"
    ),
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    refuse_namesakes()
    return getattr(import_module(_MODULES[name]), name)
