"""`classifier.json`, which describes an exported classifier. It is read without torch."""

import json
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel

from methods.errors import InputError, read_text
from methods.workspace import Format

CARD = "classifier.json"
FORMAT = 1


class Preprocessing(BaseModel, frozen=True):
    steps: str = (
        "Turn upright, convert to RGB, take the central square, resize it to `size` (bicubic), "
        "scale to 0..1, subtract `mean` and divide by `std`."
    )
    size: int
    mean: list[float]
    std: list[float]


class Measured(BaseModel, frozen=True):
    """The trial's scores, in percent."""

    of_these_weights: bool
    """False if it was fitted once more on all the photos, which leaves none to test it on."""
    metrics: dict[str, float | None]
    per_class: list[float | None]
    images: int
    scored_on: str
    trial: dict[str, Any]


class ClassifierCard(BaseModel, frozen=True):
    format: int = FORMAT
    classes: list[str]
    """In the order of the head's outputs."""
    library: Literal["timm", "transformers", "open_clip"]
    base_model: str
    frozen: bool
    hidden_width: int | None
    """If set, the head starts with two blocks of Linear, BatchNorm1d and ReLU of this width."""
    precision: Format
    preprocessing: Preprocessing
    measured: Measured

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not (folder / CARD).is_file():
            raise InputError(f"{folder} has no {CARD}. Name a folder that `export` wrote.")
        text = read_text(folder / CARD)
        try:
            if json.loads(text)["format"] > FORMAT:
                raise InputError(f"{folder} was exported by a newer release. Upgrade to open it.")
            return cls.model_validate_json(text)
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"{folder / CARD} is damaged. Export the classifier again.") from error
