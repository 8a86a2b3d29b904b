"""A fitted synthesizer as a folder that can be kept, moved and opened by later releases."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field

from benchmarks.engine.manifest import BOOKKEEPING
from benchmarks.engine.models import MINIATURES, fetch, locate_model
from benchmarks.files import new_folder, write_text
from benchmarks.suites.pools import PoolPlan
from methods.data.images import Category
from methods.entry import Entry
from methods.errors import InputError, read_text
from methods.settings import GeneratorSettings, ModelSettings, Sampling

CARD = "augmenter.json"
COPIES = "models"
FORMAT = 1


class Needed(BaseModel, frozen=True):
    """A model that the synthesizer needs."""

    kept: Literal["copy", "folder", "hub"]
    """Miniature and tuned models are copied, since nothing else would keep them."""
    source: ModelSettings


class Card(BaseModel, frozen=True):
    format: int = FORMAT
    method: Annotated[str, Field(pattern=r"^[^:]+$")]
    """A name, and never a file to run."""
    settings: dict[str, Any]
    generator: GeneratorSettings | None
    sampling: Sampling
    classes: tuple[Category, ...]
    models: dict[str, Needed]
    """The models that it needs, by the names that the settings use."""


@dataclass(frozen=True)
class Fitted:
    card: Card
    folder: Path
    models: dict[str, Path]

    @classmethod
    def of(cls, plan: PoolPlan, method: Entry) -> Self:
        """Finds the method in the plan's cache. Its `fitted` stage must have run."""
        job, base = plan.fitted(method).job, plan.tuned_generator(method)
        generator, _, sampling = plan.config.generation(method)
        folders = dict(job.models)
        needed: dict[str, Needed] = {}
        for settings in sampling.models if method.uses_generator else ():
            # The fit needs none of these, and the saved model renders with them.
            if (found := plan.graph.models.find(settings)).problem:
                raise InputError(f"Could not find the model '{settings.model}': {found.problem}.")
            fetch(settings, found)
            folders[settings.model] = found.folder
        if base:
            folders[generator.model] = base.folder
        for settings, model in plan.graph.models.found.items():
            if (name := settings.model) not in folders:
                continue
            if name in MINIATURES or folders[name] != model.folder:
                source = settings.changed(model=f"{COPIES}/{len(needed)}-{Path(name).name}")
                needed[name] = Needed(kept="copy", source=source)
            elif model.on_hub:
                needed[name] = Needed(kept="hub", source=settings.changed(revision=model.revision))
            else:
                needed[name] = Needed(
                    kept="folder", source=settings.changed(model=str(model.folder))
                )
        card = Card(
            method=method.name,
            settings=plan.config.of(method).model_dump(mode="json"),
            generator=generator if method.uses_generator else None,
            sampling=sampling,
            classes=plan.train.classes,
            models=needed,
        )
        return cls(card, job.folder, folders)

    def save(self, folder: Path) -> None:
        with new_folder(folder) as draft:
            ignore = shutil.ignore_patterns(*BOOKKEEPING, COPIES)
            shutil.copytree(self.folder, draft, ignore=ignore, dirs_exist_ok=True)
            for name, needed in self.card.models.items():
                if needed.kept == "copy":
                    shutil.copytree(self.models[name], draft / needed.source.model, ignore=ignore)
            write_text(draft / CARD, self.card.model_dump_json(indent=1) + "\n")

    @classmethod
    def load(cls, folder: Path) -> Self:
        text = read_text(folder / CARD)
        try:
            if json.loads(text)["format"] > FORMAT:
                raise InputError(f"{folder} was saved by a newer release. Upgrade to open it.")
            card = Card.model_validate_json(text)
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"{folder / CARD} is damaged. Save the model again.") from error
        folders = {}
        for name, needed in card.models.items():
            source = needed.source
            if needed.kept == "copy":
                source = source.changed(model=str(folder / source.model))
            if (model := locate_model(source)).problem:
                raise InputError(
                    f"Could not find the model '{source.model}': {model.problem}. If it has moved, "
                    f"correct its source in {folder / CARD}."
                )
            fetch(source, model)
            folders[name] = model.folder
        return cls(card, folder, folders)
