"""Fit a synthesizer on one's own photos, keep it, and generate from it, all in this process."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import torch
from PIL import Image
from rich.console import Console

from benchmarks.api.augment import run_for_photos
from benchmarks.api.folders import refuse_nested, unused, writable
from benchmarks.api.preflight import Preflight
from benchmarks.api.saved import Fitted
from benchmarks.engine.graph import Targets
from benchmarks.engine.progress import ProgressDisplay
from benchmarks.engine.reuse import Choices
from benchmarks.engine.spec import MethodRef
from benchmarks.suites.pools import PoolPlan
from benchmarks.suites.run_spec import Execution
from methods import registry
from methods.built_in import BUILT_IN
from methods.contracts import Synthesizer
from methods.data.decoding import as_shown
from methods.data.images import ImageFile, ImageSet, Picture
from methods.data.pools import Request
from methods.errors import InputError, choose
from methods.hardware import leaving_no_trace
from methods.workspace import Precision, Workspace, in_batches, working_in

OPEN_AT_ONCE = 128
Place = str | os.PathLike[str]


@dataclass(frozen=True)
class _Given:
    """A picture in memory. Caches keep it as a key, so it gives its pixels up after use."""

    identity: str
    pixels: list[Image.Image] = field(compare=False)

    def open(self) -> Image.Image:
        return self.pixels[0]


class Augmenter:
    """Generates new images of the subjects in the user's photos. Make one with `fit` or `load`."""

    def __init__(self, fitted: Fitted, precision: Precision) -> None:
        self._fitted = fitted
        self._workspace = Workspace(precision=precision, models=fitted.models)

    @classmethod
    def fit(
        cls,
        folder: Place,
        *,
        method: str = "sca",
        profile: str | None = None,
        settings: Mapping[str, Any] | None = None,
        seed: int = 0,
        cache: Place = "runs/cache",
        reuse: str = "",
        redo: str = "",
    ) -> Self:
        """Fits a method to photos, or finds that fit in the cache, and returns an augmenter.

        `folder` has a folder for each class. `settings` has the keys that `--set` takes. `reuse`
        and `redo` are as `--reuse` and `--redo`, for a fit that other code has cached.
        """
        given = [("workers", 1), *(settings or {}).items()]
        execution = Execution(choices=Choices.parse(reuse, redo))
        run = run_for_photos(os.fspath(folder), method, profile, seed, None, given, execution)
        refuse_nested(Path(folder), Path(cache))
        dataset, graph = run.open(Path(), writable(Path(cache)), only_train=True)
        plan = PoolPlan(graph, run.config, dataset, dataset.train, seed)
        targets, console = (
            Targets([plan.fitted(run.methods[0])]),
            Console(stderr=True, markup=False),
        )
        Preflight(run, graph, targets, console).get_ready()
        display = ProgressDisplay(console, targets.missing(), with_bars=True)
        with display.bars, leaving_no_trace():
            targets.run_here(lambda running: display.update([running]))
        return cls(Fitted.of(plan, run.methods[0]), run.config.precision)

    @classmethod
    def load(cls, folder: Place, precision: Precision = "auto", method: str | None = None) -> Self:
        """Opens what `save` or `augment --save-model` wrote to `folder`.

        A method from your own file must be named again as `method`, since no saved model runs code.
        """
        if method:
            registry.method(method)
        return cls(Fitted.load(Path(folder).expanduser().resolve()), precision)

    def save(self, folder: Place) -> None:
        """Writes the fitted model into `folder`, which must be new or empty."""
        self._fitted.save(unused(Path(folder)))

    @property
    def classes(self) -> list[str]:
        """The names that `label` takes."""
        return [category.folder for category in self._fitted.card.classes]

    def generate(
        self, image: Image.Image | Place, prompt: str, *, seed: int = 0, label: str | None = None
    ) -> Image.Image:
        """Returns a new image of the subject of `image`, which is a Pillow image or a path.

        `label` names its class, for methods that need it. One `seed` always gives the same image.
        """
        return self.generate_many(
            [image], [prompt], seeds=[seed], labels=[label] if label else None
        )[0]

    def generate_many(
        self,
        images: Sequence[Image.Image | Place],
        prompts: Sequence[str],
        *,
        seeds: Sequence[int] | None = None,
        labels: Sequence[str] | None = None,
    ) -> list[Image.Image]:
        """Returns what `generate` gives for each image. The seeds default to 0, 1, 2 and so on."""
        seeds = range(len(images)) if seeds is None else seeds
        if any(len(given) != len(images) for given in (prompts, seeds, labels or images)):
            raise InputError("Give one prompt, and any seed or label, for each image.")
        targets = [self.classes.index(choose("class", name, self.classes)) for name in labels or ()]
        made: list[Image.Image] = []
        with self._working():
            if not labels and self._synthesizer.needs_label:
                raise InputError(f"{self._fitted.card.method} needs the image's class as `label`.")
            # A plug-in may read any image of `train`, so it is given only one at a time.
            is_built_in = registry.method(self._fitted.card.method) in BUILT_IN
            for rows in in_batches("rendering", len(images), OPEN_AT_ONCE if is_built_in else 1):
                with ExitStack() as stack:
                    pictures = tuple(stack.enter_context(self._picture(images[i])) for i in rows)
                    wanted = tuple(targets[i] if labels else 0 for i in rows)
                    classes = self._fitted.card.classes
                    self._synthesizer.train = ImageSet(
                        pictures, wanted, ("",) * len(wanted), classes
                    )
                    requests = [
                        Request(n, wanted[n], prompts[i], seeds[i]) for n, i in enumerate(rows)
                    ]
                    made += (rendered.image for rendered in self._synthesizer.render(requests))
        return made

    def concept(self, image: Image.Image | Place) -> torch.Tensor:
        """Returns SCA's concept of `image`, for a stock pipeline's `ip_adapter_image_embeds`."""
        with self._working(), self._picture(image) as picture:
            if not hasattr(self._synthesizer, "concept"):
                raise InputError(f"{self._fitted.card.method} has no concept vectors.")
            return self._synthesizer.concept(picture).cpu()

    @cached_property
    def _synthesizer(self) -> Synthesizer[Any]:
        card, entry = self._fitted.card, registry.method(self._fitted.card.method)
        method = MethodRef(entry.target, entry.settings_class().model_validate(card.settings))
        synthesizer = method.build(ImageSet((), (), (), card.classes), card.generator)
        synthesizer.sources_are_unrelated = True
        synthesizer.load(self._fitted.folder, card.sampling)
        return synthesizer

    @contextmanager
    def _working(self) -> Iterator[None]:
        with working_in(self._workspace), leaving_no_trace():
            yield

    @staticmethod
    @contextmanager
    def _picture(image: Image.Image | Place) -> Iterator[Picture]:
        shown = (
            as_shown(image) if isinstance(image, Image.Image) else ImageFile(Path(image), "").open()
        )
        picture = _Given(f"{shown.size} {hashlib.sha256(shown.tobytes()).hexdigest()}", [shown])
        yield picture
        picture.pixels.clear()
