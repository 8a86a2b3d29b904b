"""Which short runs, between them, use every model that a profile names."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from benchmarks.datasets.aviary import draw_split
from benchmarks.datasets.dataset import Dataset
from benchmarks.suites.backbones import TEMPLATE
from benchmarks.suites.settings import Config
from benchmarks.suites.tree import Tree, models_in
from methods import registry
from methods.data.images import Category, ImageSet
from methods.entry import Entry
from methods.errors import InputError
from methods.settings import Recipe, Settings

STEPS = 4
"""For each training. The first warms up, and the others are timed."""
BIRDS = (
    *("robin", "sparrow", "blue jay", "cardinal", "crow", "pigeon", "seagull", "duck"),
    *("owl", "heron", "parrot", "goldfinch", "swan", "woodpecker", "magpie", "pelican"),
)
"""Real names for the drawn birds, so that a language model can write about them."""
IMAGES_PER_BIRD = 4


class Check(NamedTuple):
    name: str
    suite: str
    method: str
    backbone: str | None = None
    measures_pool_only: bool = False


def checks_for(config: Config) -> Iterator[Check]:
    tried = set()
    for entry in registry.entries("synthesizer"):
        # A variant that has the code and the models of another would show nothing new.
        models = _models_of(entry, config)
        if models and (used := (entry.target, *models)) not in tried and _can_run(entry, config):
            tried.add(used)
            yield Check(entry.name, "conventional", entry.name, measures_pool_only=True)
    for name in config.backbones:
        if name != TEMPLATE:
            yield Check(name, "conventional", "vanilla", name)
    if config.vlm.model:
        yield Check("vlm", "vlm", "vanilla")
    yield Check("quality", "quality", "copies")


def _models_of(entry: Entry, config: Config) -> list[str]:
    own = models_in(config.of(entry).model_dump()).values()
    base = [config.generation(entry).generator.model] if entry.uses_generator else []
    return sorted({*base, *own})


def _can_run(entry: Entry, config: Config) -> bool:
    generator, _, sampling = config.generation(entry)
    try:
        config.synthesizer(entry).check(generator, sampling)
    except InputError:
        return False
    return entry.name not in config.left_out


def small_dataset() -> Dataset:
    classes = tuple(Category(name, "bird") for name in BIRDS)

    def birds(split: str, each: int) -> ImageSet:
        drawn = draw_split(split, each).subset(range(each * len(BIRDS)))
        return replace(drawn, classes=classes, captions=("",) * len(drawn))

    return Dataset(birds("train", IMAGES_PER_BIRD), birds("test", 2))


def shortened(config: Config, method: Entry) -> Config:
    """The profile's models and batch sizes, with a few steps and two batches of images."""
    changes: Tree = {"prompts": config.prompts.changed(per_class=1), "test_images_per_class": None}
    if method.kind == "synthesizer":
        generator, _, sampling = config.generation(method)
        settings, counts = config.synthesizer(method), [IMAGES_PER_BIRD] * len(BIRDS)
        longest = max((cost.steps for cost in settings.fitting_uses(counts, generator)), default=1)
        changes[method.name] = settings.shortened(STEPS / max(longest, 1))
        floor = math.ceil(2 * sampling.batch_size / len(BIRDS))
        changes["pool"] = config.pool.changed(multiplier=0, floor=floor, policy="matched")
    changes["backbones"] = {name: s.changed(views=2) for name, s in config.backbones.items()}
    brief: Config = _with_few_steps(config.changed(**changes))
    return brief


def _with_few_steps(value: Any) -> Any:
    if isinstance(value, Recipe):
        return value.changed(epochs=0, min_steps=STEPS)
    if isinstance(value, Settings):
        return value.changed(**{name: _with_few_steps(part) for name, part in value})
    if isinstance(value, dict):
        return {name: _with_few_steps(part) for name, part in value.items()}
    return value
