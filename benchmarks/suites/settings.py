"""The protocol's settings, which belong to the harness and are the same for every method."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from methods.settings import PoolRule, Settings, Share, Spread

Group = Literal["head", "mid", "tail"]
GROUPS: tuple[Group, ...] = ("head", "mid", "tail")
MOST_IMAGES = 50_000_000
"""In one pool. The paper's largest, for ImageNet, has under 7 million."""
MOST_SHARDS = 100_000
Multiplier = Annotated[float, Field(ge=0, le=MOST_IMAGES)]


class LongTail(Settings):
    """What is None follows from the sizes of the classes."""

    imbalance: Share | None = None
    """About the smallest class's size over the largest's, after the cut. 0 makes no cut."""
    head_above: NonNegativeInt | None = None
    tail_below: NonNegativeInt | None = None

    @model_validator(mode="after")
    def _groups_do_not_overlap(self) -> Self:
        if self.head_above is not None and (self.tail_below or 0) > self.head_above + 1:
            raise ValueError("tail_below and head_above put some classes in both groups")
        return self

    def group(self, real_images: int) -> Group:
        assert self.head_above is not None and self.tail_below is not None
        if real_images > self.head_above:
            return "head"
        return "tail" if real_images < self.tail_below else "mid"


class FewShot(Settings):
    shots: PositiveInt = 10


class Sweep(Settings):
    protocol: Literal["conventional", "fewshot", "longtail", "ood"] = "conventional"
    multipliers: tuple[Multiplier, ...] = (0, 1, 2, 3, 4, 5)
    fractions: tuple[Share, ...] = (0, 0.2, 0.5, 0.75, 1)


class OutsidePools(Settings):
    gamma: PositiveFloat = 0.8
    """Turns the strengths in Diff-Mix's meta.csv into labels."""


class OwnData(Settings):
    test_share: Annotated[float, Field(gt=0, lt=1)] = 0.2
    """What is held out of each class, where there is no test split."""
    split_seed: NonNegativeInt = 0
    """Apart from the run's seeds, so that all of them are tested on the same images."""
    image_column: str | None = None
    label_column: str | None = None


class Mixing(Settings):
    """How batches draw from a pool."""

    synthetic_fraction: Share = 0.0
    own_variants: bool = False


class PoolSettings(Settings):
    policy: Literal["matched", "authors"] = "matched"
    """These settings for every method, or each one's published rule where it has one."""
    multiplier: Multiplier = 5
    """Synthetic images for each real one (K in Section 3.3)."""
    floor: Annotated[int, Field(gt=0, le=MOST_IMAGES)] = 250
    """The fewest synthetic images that a class gets."""
    synthetic_fraction: Share = 0.5
    """The share of each batch that is drawn from the pool (P in Section 3.3)."""
    spread: Spread = "per_class"
    own_variants: bool = False
    """Replace an image only by one that was made of it."""
    meta_class_rate: Share = 0.5
    """How often a prompt says "bird" in place of the species."""
    shard_size: PositiveInt = 1024
    """Images rendered by one stage."""
    stored_size: PositiveInt | None = None
    """Larger images are reduced to this shorter side after they are scored."""

    def count(self, real_images: float) -> int:
        """A class's synthetic images, before any filter."""
        # Rounded first, since 0.1 * 30 is a little over 3 in floating point.
        wanted = math.ceil(round(self.multiplier * real_images, 6))
        return max(wanted, self.floor) if real_images else 0

    def counts(self, real: Sequence[int]) -> list[int]:
        even = sum(real) / sum(map(bool, real))
        return [self.count(even if n and self.spread == "even" else n) for n in real]

    @property
    def mixing(self) -> Mixing:
        return Mixing(synthetic_fraction=self.synthetic_fraction, own_variants=self.own_variants)

    def under(self, rule: PoolRule | None) -> Self:
        """As the policy has them, for a method whose authors have this rule."""
        if self.policy == "matched" or rule is None:
            return self
        return self.changed(floor=1, **rule.model_dump(exclude_none=True))
