"""The study of Figure 4: K varies at the usual P, and then P at the usual K."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal

from benchmarks.datasets.dataset import TestSet
from benchmarks.suites.settings import Config, Multiplier, PoolSettings
from benchmarks.suites.suite import Protocol, Study, Suite
from methods.data.images import ImageSet
from methods.entry import Entry
from methods.errors import InputError
from methods.settings import Settings, Share

if TYPE_CHECKING:
    from benchmarks.suites.run_spec import RunSpec


class SweepSettings(Settings):
    protocol: Literal["conventional", "fewshot", "longtail", "ood"] = "conventional"
    multipliers: tuple[Multiplier, ...] = (0, 1, 2, 3, 4, 5)
    fractions: tuple[Share, ...] = (0, 0.2, 0.5, 0.75, 1)


class Sweep(Study[SweepSettings]):
    name = "sweep"
    title = "Accuracy (%) by K and P"
    summary = "Accuracy against the pool's size K and its share P of a batch (Figure 4)"
    recorded_tables = ()  # A record states its point, and more points join the same table.

    def columns_for(self, protocol: Suite[Any], groups: Iterable[str]) -> tuple[str, ...]:
        return protocol.columns_for(protocol, groups)

    def headline_for(self, protocol: Protocol[Any], test: TestSet) -> str:
        return protocol.headline_for(protocol, test)

    def refusal(self, entry: Entry) -> str | None:
        if entry.kind in ("mixer", "learner") and entry.name not in self.always:
            return "it makes no images, and so has no K or P"
        return None

    def check(self, run: RunSpec) -> None:
        if run.config.pool.policy == "authors":
            raise InputError("A sweep sets K and P itself. Leave pool.policy at matched.")
        if not any(entry.kind == "synthesizer" for entry in run.methods):
            raise InputError("A sweep needs a method that makes images, such as sca.")

    def pool_variants(self, config: Config, method: Entry) -> list[PoolSettings]:
        """The points where K or P is 0 are left out, since they are vanilla."""
        pool, sweep = config.pool, self.settings(config)
        sizes = [_at_multiplier(pool, k) for k in sorted(sweep.multipliers) if k]
        shares = [pool.changed(synthetic_fraction=p) for p in sorted(sweep.fractions)]
        return [point for point in dict.fromkeys([*sizes, *shares]) if point.synthetic_fraction]

    def notes(self, run: RunSpec, train: ImageSet, test: TestSet) -> Iterator[str]:
        yield f"Protocol: {run.protocol.name}. Vanilla is the point where K or P is 0."

    def point(self, settings: Mapping[str, Any]) -> str:
        pool = settings.get("pool")
        return f"K = {pool['multiplier']:g}, P = {pool['synthetic_fraction']:g}" if pool else ""


def _at_multiplier(pool: PoolSettings, multiplier: float) -> PoolSettings:
    """The floor grows in proportion to K, as the paper's 50·K does."""
    if multiplier == pool.multiplier:
        return pool
    floor = math.ceil(pool.floor * multiplier / pool.multiplier) if pool.multiplier else pool.floor
    return pool.changed(multiplier=multiplier, floor=floor)
