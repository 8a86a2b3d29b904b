"""An exported classifier, which labels new photos."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from pathlib import Path
from typing import NamedTuple, Self

import torch
from PIL import Image
from safetensors import SafetensorError

from benchmarks.api.classifier_card import ClassifierCard
from benchmarks.engine.photos import describe_problems, open_photo, problem_of
from benchmarks.stages.portable import BACKBONE_FOLDER, read_head
from methods import hardware
from methods.data.decoding import as_shown
from methods.data.images import reduced, square
from methods.data.pixels import to_pixels
from methods.encoders import INFERENCE_BATCH, load_encoder
from methods.errors import InputError
from methods.settings import EncoderSettings
from methods.workspace import Precision, Workspace, working_in

Photo = Image.Image | str | os.PathLike[str]


class Prediction(NamedTuple):
    label: str
    probability: float
    """The softmax of the label's logit. It is not calibrated."""


class Classifier:
    """Labels photos. Open a folder that `export` wrote with `Classifier.load`."""

    def __init__(self, folder: Path, precision: Precision | None) -> None:
        self.card = card = ClassifierCard.read(folder)
        if precision is None:
            is_native = card.precision == hardware.fastest_format()
            precision = card.precision if is_native else "float32"
        self._workspace = Workspace(precision=precision)
        place, size = str(folder / BACKBONE_FOLDER), card.preprocessing.size
        try:
            # Building a network draws random weights, and the caller's seed is not ours to move.
            with working_in(self._workspace), torch.random.fork_rng([]):
                encoder = EncoderSettings(library=card.library, model=place, size=size)
                self._backbone = load_encoder(encoder)
                head = read_head(folder, self._backbone.width, card.hidden_width, len(card.classes))
                if not card.frozen:  # Its hidden layers were scored in the backbone's precision.
                    self._backbone.extend(*head[:-1])
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            cause = str(error).strip().splitlines()[0]
            raise InputError(f"{folder} is damaged ({cause}). Copy or export it again.") from error
        self._head = head if card.frozen else head[-1:]

    @classmethod
    def load(cls, folder: str | os.PathLike[str], precision: Precision | None = None) -> Self:
        """By default it runs in the precision of its trial, or in float32 where that is slow."""
        return cls(Path(folder).expanduser().resolve(), precision)

    @property
    def classes(self) -> list[str]:
        """The labels, in the order of the columns of `probabilities`."""
        return list(self.card.classes)

    def predict(self, photo: Photo) -> Prediction:
        """Returns the most probable label of a Pillow image, or of the file at a path."""
        return next(self.predict_many([photo]))

    def predict_many(self, photos: Iterable[Photo]) -> Iterator[Prediction]:
        """Yields each photo's prediction, in order. It is far faster than `predict` in a loop."""
        for result in self.try_many(photos):
            if isinstance(result, InputError):
                raise result
            yield result

    def try_many(self, photos: Iterable[Photo]) -> Iterator[Prediction | InputError]:
        """As `predict_many`, but it yields the error of a file that cannot be read, and goes on."""
        for row in self._rows(photos):
            if isinstance(row, InputError):
                yield row
            else:
                yield Prediction(self.card.classes[int(row.argmax())], float(row.max()))

    def probabilities(self, photos: Iterable[Photo]) -> torch.Tensor:
        """Returns [photos, classes]. Each row sums to one."""
        rows = [torch.empty(0, len(self.card.classes))]
        for row in self._rows(photos):
            if isinstance(row, InputError):
                raise row
            rows.append(row[None])
        return torch.cat(rows)

    def _rows(self, photos: Iterable[Photo]) -> Iterator[torch.Tensor | InputError]:
        if isinstance(photos, str):
            raise InputError("Give a list of photos, or call `predict` with one.")
        with ThreadPoolExecutor(torch.get_num_threads()) as threads:
            for some in batched(photos, INFERENCE_BATCH, strict=False):
                batch = list(threads.map(self._prepared, some))
                images = [image for image in batch if isinstance(image, Image.Image)]
                rows = iter(self._softmax(images) if images else ())
                yield from (item if isinstance(item, InputError) else next(rows) for item in batch)

    @torch.no_grad()
    def _softmax(self, images: list[Image.Image]) -> torch.Tensor:
        with working_in(self._workspace):
            return self._head(self._backbone.infer(to_pixels(images))).softmax(1).cpu()

    def _prepared(self, photo: Photo) -> Image.Image | InputError:
        """The pixels that a trial would have been tested on."""
        size = self.card.preprocessing.size
        if isinstance(photo, Image.Image):
            image = as_shown(photo)
        else:
            try:
                image = open_photo(Path(photo).expanduser(), 2 * size)
            except OSError as error:
                return InputError(describe_problems([(Path(photo), problem_of(error))]))
        return square(reduced(image, 2 * size), size)
