"""The photos, models and settings that every side of every race is given."""

import json
import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from pydantic import BaseModel

from benchmarks.datasets.catalogue import user_dataset
from benchmarks.datasets.dataset import Dataset
from benchmarks.engine.machine import Machine
from benchmarks.engine.models import MINIATURES, SHIPPED
from benchmarks.stages.model_settings import ClassifierSettings
from benchmarks.suites.config import parse_assignment, read_toml
from benchmarks.suites.registry import SUITES
from benchmarks.suites.run_spec import RunSpec
from benchmarks.suites.tree import flatten
from methods.data.images import ImageFile, ImageSet
from methods.errors import choose
from methods.seeds import random_for
from methods.workspace import Workspace, working_in

PROFILE = "mini"
COMMON: dict[str, Any] = {
    # Both sides must do the same work, and the baselines have only the paper's recipe.
    "sca.adapter.training.optimiser": "adamw",
    "sca.adapter.whitening": None,
    "da-fusion.sampling": None,
    "add_copies": False,
    "sampling.solver": "dpm++",
    "sca.embedder.loss": "none",
    "sca.adapter.check_concepts": False,
    "sca.adapter.views": 2,
    "sca.adapter.lora_rank": 4,
    "sca.filter.clip": "none",
}
GRAIN = 5
"""In levels. With it, a JPEG takes about as many bytes for each pixel as a camera's does."""
Row = tuple[str, int]


class Size(BaseModel):
    classes: int
    photos: int
    test_photos: int | None = None
    """If None, as many as `photos`."""
    photo_side: int | None = None
    """Enlarges them, so that decoding costs what a real photo's does."""
    images: int
    """To sample."""
    official_share: int = 8
    """The official way costs the same for each image or class, so it does one in so many."""
    batches: list[int]
    """The sampling batches that the well-configured side tries."""
    settings: dict[str, Any]


def find_size(name: str) -> tuple[str, Size]:
    sizes = read_toml(Path(__file__).with_name("sizes.toml"))
    return (name := choose("size", name, sizes)), Size(**sizes[name])


def _save_as_photo(image: Image.Image, side: int, file: Path) -> None:
    """With that shorter side, and with grain, since a smooth image decodes unduly fast."""
    smooth = np.asarray(ImageOps.cover(image, (side, side)))
    grain = random_for(file.name).integers(-GRAIN, GRAIN + 1, (*smooth.shape[:2], 1), np.int16)
    Image.fromarray((smooth + grain).clip(0, 255).astype(np.uint8)).save(file, quality=92)


class Workload:
    def __init__(
        self, size: Size, dataset: Dataset, folder: Path, full_size: bool, more: Sequence[str]
    ) -> None:
        self.size, self.folder, self.photos = size, folder, folder / "photos"
        self.train, self.test = (self._copy(dataset, split) for split in ("train", "test"))
        self.classes = 1 + max(label for _, label in self.train)
        self.model, self.more = SHIPPED / "miniature-sdxl", more
        layers = (size.settings, *map(parse_assignment, more))
        self.settings = COMMON | {key: value for layer in layers for key, value in flatten(layer)}
        if full_size:
            self.model = self.settings["generator.model"] = folder / "random-sdxl"
        self.config = self.run_spec().config
        self.machine = Machine.detect(self.config.precision)
        self.precision = self.machine.precision
        self.full_size, self.cores = full_size, self.machine.slots * self.machine.threads

    def _copy(self, dataset: Dataset, split: str) -> list[Row]:
        """The baselines read files, so drawn birds become files too."""
        images, rows = getattr(dataset, split), []
        most = (split == "test" and self.size.test_photos) or self.size.photos
        for label, members in enumerate(images.members[: self.size.classes]):
            (folder := self.photos / split / f"class {label:03}").mkdir(parents=True)
            for number, index in enumerate(members[:most]):
                picture, file = images.pictures[index], folder / f"{number:03}"
                if side := self.size.photo_side:
                    _save_as_photo(picture.open(), side, file := file.with_suffix(".jpg"))
                elif isinstance(picture, ImageFile):
                    shutil.copyfile(picture.path, file := file.with_suffix(picture.path.suffix))
                else:
                    picture.open().save(file := file.with_suffix(".png"))
                rows.append((str(file), label))
        return rows

    def enlarged(self, side: int, most: int | None = None) -> list[Row]:
        """The training photos as JPEGs of 4 by 3, with that shorter side."""
        (folder := self.folder / f"enlarged-{side}").mkdir(exist_ok=True)
        rows = []
        for number, (file, label) in enumerate(self.train[:most]):
            image = ImageOps.fit(ImageFile(Path(file), "").open(), (400, 300))
            _save_as_photo(image, side, large := folder / f"{number}.jpg")
            rows.append((str(large), label))
        return rows

    @property
    def assignments(self) -> list[str]:
        """The settings as `--set` takes them."""
        plain = {key: "none" if value is None else value for key, value in self.settings.items()}
        return [f"{key}={json.dumps(value, default=str)}" for key, value in plain.items()]

    def run_spec(self, *more: str, backbones: Sequence[str] = ()) -> RunSpec:
        return RunSpec.check(
            suite=SUITES["conventional"],
            methods=[],
            backbones=backbones,
            dataset=user_dataset(str(self.photos)),
            profile=PROFILE,
            seeds=[0],
            assignments=[*self.assignments, *more],
        )

    @cached_property
    def workspace(self) -> Workspace:
        models = {name: SHIPPED / name for name in MINIATURES}
        workspace = Workspace(precision=self.precision, models=models)
        if self.full_size:
            from benchmarks.cli.speed.random_sdxl import random_sdxl

            with working_in(workspace):
                random_sdxl().save_pretrained(self.model)
        return workspace

    @cached_property
    def images(self) -> ImageSet:
        return self.run_spec().open(Path(), self.folder / "cache")[0].train

    def of(self, method: str) -> Any:
        return getattr(self.config, method)

    def stock(self, official: bool) -> dict[str, Any]:
        """What every baseline's generator step takes."""
        given = {"model": str(self.model), "precision": self.precision, "official": official}
        return given | {"size": self.config.generator.size}

    def trial(self, settings: ClassifierSettings, official: bool, workers: int) -> dict[str, Any]:
        """What the baselines' `run_trial` takes."""
        given = {"settings": settings.model_dump(mode="json"), "classes": self.classes}
        given |= {"precision": self.precision, "official": official, "workers": workers}
        steps = settings.training.steps_for(len(self.train))
        return given | {"real": self.train, "test": self.test, "steps": steps}

    def sampling(self, official: bool, batch: int) -> dict[str, Any]:
        given = self.config.sampling.model_dump(include={"steps", "guidance"})
        return self.stock(official) | given | {"batch": batch}

    def inversion(self, official: bool, rows: Sequence[Row], out: Path) -> dict[str, Any]:
        classes: dict[str, list[str]] = {}
        for file, label in rows:
            classes.setdefault(f"<word-{label}>", []).append(file)
        names = {"steps_per_class", "images_per_class", "classes_per_step"}
        budget = self.of("da-fusion").model_dump(include=names)
        return self.stock(official) | budget | {"classes": classes, "out": str(out)}
