"""Figure 4: K varies at the usual P, and then P at the usual K."""

import math

from benchmarks.suites.settings import PoolSettings, Sweep


def at_multiplier(pool: PoolSettings, multiplier: float) -> PoolSettings:
    """The floor is so many images for each unit of K, as the paper's 50·K is."""
    if multiplier == pool.multiplier:
        return pool
    floor = math.ceil(pool.floor * multiplier / pool.multiplier) if pool.multiplier else pool.floor
    return pool.changed(multiplier=multiplier, floor=floor)


def sweep_points(pool: PoolSettings, sweep: Sweep) -> list[PoolSettings]:
    """Without those where K or P is 0, which are vanilla."""
    sizes = [at_multiplier(pool, k) for k in sorted(sweep.multipliers) if k]
    shares = [pool.changed(synthetic_fraction=p) for p in sorted(sweep.fractions)]
    return [p for p in dict.fromkeys([*sizes, *shares]) if p.synthetic_fraction]
