"""The out-of-distribution protocol: few shots, and a test whose backgrounds have moved."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar

from benchmarks.datasets.catalogue import DATASETS
from benchmarks.datasets.dataset import Dataset, TestSet
from benchmarks.stages.metrics import METRICS
from benchmarks.suites.fewshot import FewShot
from benchmarks.suites.suite import Protocol, Suite
from benchmarks.suites.tree import Tree
from methods.data.images import ImageSet
from methods.errors import InputError

if TYPE_CHECKING:
    from benchmarks.suites.run_spec import RunSpec


class OutOfDistribution(FewShot):
    name = "ood"
    title = "Out-of-distribution accuracy (%)"
    summary = "Five images a class; tested on birds against other backgrounds (Table 4)"
    overrides: ClassVar[Tree] = {"fewshot": {"shots": 5}}

    def columns_for(self, protocol: Suite[Any], groups: Iterable[str]) -> tuple[str, ...]:
        return (*groups, "group_mean", "worst_group")

    def check(self, run: RunSpec) -> None:
        if not run.dataset.groups:
            able = " or ".join(entry.name for entry in DATASETS.values() if entry.groups)
            raise InputError(
                f"The ood suite needs test images with moved backgrounds, and "
                f"{run.dataset.title} has none. Use --dataset {able} (which trains on CUB)."
            )
        if taken := run.dataset.groups.keys() & METRICS.keys():
            raise InputError(f"The group '{min(taken)}' has the name of a metric. Rename it.")
        if run.config.score_on == "held-out":
            raise InputError("Held-out images have no moved backgrounds. Use score_on=validation.")

    def test_set(self, dataset: Dataset) -> TestSet:
        assert dataset.shifted
        return dataset.shifted

    def validation_set(self, dataset: Dataset) -> TestSet | None:
        return dataset.shifted_validation or dataset.validation

    def headline_for(self, protocol: Protocol[Any], test: TestSet) -> str:
        return "group_mean" if test.groups else "top1"

    def notes(self, run: RunSpec, train: ImageSet, test: TestSet) -> Iterator[str]:
        yield from super().notes(run, train, test)
        if not test.groups:
            yield "These images have no moved backgrounds, so they do not test for that."
        elif run.dataset.groups_note:
            yield run.dataset.groups_note
