"""The few-shot protocol: a few images of each class, on a frozen backbone."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pydantic import PositiveInt

from benchmarks.datasets.dataset import TestSet
from benchmarks.suites.suite import Protocol
from methods.data.images import ImageSet
from methods.seeds import random_for
from methods.settings import Settings

if TYPE_CHECKING:
    from benchmarks.suites.run_spec import RunSpec


class FewShotSettings(Settings):
    shots: PositiveInt = 10


class FewShot(Protocol[FewShotSettings]):
    name = "fewshot"
    title = "Few-shot accuracy (%)"
    summary = "Ten images a class, on a frozen backbone (Tables 2 and 9)"
    table = "fewshot"
    freezes_backbone = True
    key_settings = ("fewshot.shots",)

    def split(self, train: ImageSet, settings: FewShotSettings, seed: int) -> ImageSet:
        """A smaller class is taken whole. For one seed, fewer shots are a subset of more."""
        drawn: list[int] = []
        for label, members in enumerate(train.members):
            drawn += (
                random_for(seed, "shots", label).permutation(members)[: settings.shots].tolist()
            )
        return train.subset(sorted(drawn))

    def notes(self, run: RunSpec, train: ImageSet, test: TestSet) -> Iterator[str]:
        shots = self.settings(run.config).shots
        if short := sum(count < shots for count in train.counts):
            yield f"{short:,} classes have fewer than {shots} images, and use all that they have."
