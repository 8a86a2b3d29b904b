"""What a method is. None of these is ever handed a test image before its training has ended."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any, ClassVar, NamedTuple

import numpy as np
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from methods.data.images import ImageSet, Picture
from methods.data.mixture import Mixture
from methods.data.pools import Request
from methods.settings import GeneratorSettings, Sampling, Settings


class Method[S: Settings](ABC):  # noqa: B024 (Each kind has its own abstract methods.)
    def __init__(self, settings: S) -> None:
        self.settings = settings


class Step(NamedTuple):
    """Where in a classifier's training a batch is."""

    data: Mixture
    progress: float
    """The share of the steps that are done. For a frozen backbone's stored views it is one half."""
    rows: slice
    """Which rows of the step's whole batch these are."""
    load: Callable[[Sequence[int]], Tensor]
    """Gives the augmented pixels of other images of `data`, by their indices."""


class TrainingRule[S: Settings](Method[S]):
    """Changes one part of how the classifier trains. Override only that part.

    A rule combines with any pool, as in `sca+logit-adjusted`, and with rules for other parts.
    """

    def draw(self, data: Mixture, size: int, seed: int, step: int) -> list[int]:
        """The sampler. Returns the `size` indices into `data.pictures` of a step's batch."""
        return data.batch(size, seed, step)

    def augment(self, image: Image.Image, rng: Random) -> Image.Image:
        """Takes RandAugment's place, after the crop and the flip. Draw only from `rng`.

        Threads or loader processes call it at once, and ahead of the training.
        """
        return image

    def mix(
        self, pixels: Tensor, targets: Tensor, rng: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        """See `BatchMixer`."""
        return pixels, targets

    def mix_at(
        self, step: Step, pixels: Tensor, targets: Tensor, rng: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        """As `mix`, for a rule that needs other images or the training's progress."""
        return self.mix(pixels, targets, rng)

    def loss(self, logits: Tensor, targets: Tensor, data: Mixture, smoothing: float) -> Tensor:
        """Returns a batch's mean loss. `smoothing` is the backbone's label smoothing."""
        return cross_entropy(logits, targets, label_smoothing=smoothing)

    @classmethod
    def hooks(cls) -> frozenset[str]:
        """Which of `draw`, `augment`, `mix` and `loss` it changes."""
        names = ("draw", "augment", "mix", "mix_at", "loss")
        own = (name for name in names if getattr(cls, name) is not getattr(TrainingRule, name))
        return frozenset(name.removesuffix("_at") for name in own)


class BatchMixer[S: Settings](TrainingRule[S]):
    """Changes each batch on its way to the classifier."""

    @abstractmethod
    def mix(
        self, pixels: Tensor, targets: Tensor, rng: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        """Returns the mixed pixels and targets, in the shapes that it was given.

        `pixels` is [batch, 3, height, width]. Each row of `targets` sums to one.
        """


@dataclass(frozen=True)
class Rendered:
    request: Request
    """The request as it was carried out, with any prompt that the method wrote itself."""
    image: Image.Image
    weight: float = 1.0
    """The target class's share of the label. The source's class has the rest."""


class Synthesizer[S: Settings](Method[S]):
    """Makes a pool of images. Fitting and rendering may run in different processes."""

    needs_label: ClassVar[bool] = True
    """Whether rendering reads a request's target class."""
    at_once: ClassVar[int | None] = None
    """The most requests for one call of `render`, if a shard's images would not fit in memory."""
    sources_are_unrelated: bool = False
    """Set when `train` holds a caller's own photos, each of which must make its image alone."""
    # A plug-in says here what it needs. Those that are built in say it in their entries.
    uses_generator: ClassVar[bool] = False
    uses_prompts: ClassVar[bool] = False
    uses_captions: ClassVar[bool] = False

    def __init__(self, settings: S, train: ImageSet, generator: GeneratorSettings | None) -> None:
        super().__init__(settings)
        self.train, self._generator = train, generator

    @property
    def generator(self) -> GeneratorSettings:
        """The run's diffusion base, for a method that has `uses_generator`."""
        if self._generator is None:
            raise RuntimeError(f"{type(self).__name__} was given no generator.")
        return self._generator

    def fit(self, seed: int, folder: Path) -> None:
        """Learn from the training images, and write what `load` needs into `folder`."""

    def load(self, folder: Path, sampling: Sampling) -> None:
        """Gets ready to render, from the `folder` that `fit` wrote."""

    @abstractmethod
    def render(self, requests: Sequence[Request]) -> list[Rendered]:
        """One image for each request, in order, with all randomness from the request's seed."""

    def score(self, rendered: Sequence[Rendered]) -> dict[str, list[float]]:
        """Named scores of each image, for `keep`."""
        return {}

    def keep(self, targets: Sequence[int], scores: Mapping[str, Sequence[float]]) -> list[bool]:
        """Which images of the whole pool to train on. Called without `load`."""
        return [True] * len(targets)


class Learner[S: Settings](Method[S]):
    """The model under test: features, then one linear layer.

    It is built from its settings and the number of classes.
    """

    head: nn.Linear

    @abstractmethod
    def fit(self, data: Mixture, mixer: TrainingRule[Any], seed: int) -> list[float]:
        """Trains under any rules that it is combined with, and returns each step's loss."""

    @abstractmethod
    def features(self, pictures: Sequence[Picture], augment_seed: int | None = None) -> Tensor:
        """What the head sees of each picture: as at test time, or under random augmentation."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Writes all that `features` needs. The harness saves the head."""

    @abstractmethod
    def load(self, folder: Path) -> None:
        """Reads what `save` wrote."""


class Rebalancer[S: Settings](Method[S]):
    """A second stage on the trained learner's frozen features."""

    @abstractmethod
    def fit(self, head: nn.Linear, features: Tensor, data: Mixture, seed: int) -> nn.Linear:
        """A new last layer. `features` is [views, len(data.pictures), width]."""
