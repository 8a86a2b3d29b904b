"""The races of the classifier: training it whole, and training heads on its frozen backbone."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import timm
from timm.models import save_for_hf

from benchmarks.cli.speed.race import CONFIGURED, OFFICIAL, Race, Rival, Stopwatch
from benchmarks.cli.speed.stock import classifying
from benchmarks.cli.speed.workload import Workload
from benchmarks.stages import specs
from benchmarks.suites.plan import plan_suite
from benchmarks.suites.trial import Trial
from methods import registry
from methods.settings import Recipe

BACKBONE = "resnet18"
SECOND_STAGES = ("lws", "crt")
HEAD_STEPS = 15
"""The official way costs the same for each step, so a few tell."""


def _trials(load: Workload, folder: Path, suite: str, *more: str) -> list[Trial]:
    run = load.run_spec("workers=1", *more, suite=suite, backbones=[BACKBONE])
    second = list(map(registry.rebalancer, SECOND_STAGES))
    run = replace(run, methods=[registry.method("vanilla")], rebalancers=second)
    return list(plan_suite(run, *run.open(Path(), folder)).trials)


def _loaders(load: Workload) -> list[int]:
    cores = load.machine.slots * load.machine.threads
    return [cores] if load.machine.device == "cuda" else [0, cores]


def classifier_training(load: Workload) -> Race:
    recipe = load.config.backbones[BACKBONE].training
    steps = recipe.steps_for(len(load.train))

    def ours(watch: Stopwatch, folder: Path) -> float:
        result = _trials(load, folder, "conventional")[0].result
        watch.restart()
        result.run_here()
        return steps * recipe.batch_size

    def stock(official: bool, workers: int, watch: Stopwatch, folder: Path) -> float:
        given = load.classifier(BACKBONE, official, workers)
        out = str(folder / "classifier")
        classifying.train(**given, pool=[], test=load.test, steps=steps, mixup=0, out=out)
        return steps * recipe.batch_size

    rivals = [
        Rival(name, target, [partial(stock, name == OFFICIAL, n) for n in _loaders(load)])
        for name, target in ((OFFICIAL, 2), (CONFIGURED, 1.4))
    ]
    return Race("Classifier with RandAugment", "images", ours, rivals)


def _official_heads(load: Workload, recipe: Recipe) -> Rival:
    def stock(workers: int, watch: Stopwatch, folder: Path) -> float:
        given = load.classifier(BACKBONE, True, workers)
        given |= {"pool": [], "test": [], "views": 0}
        given |= {"steps": HEAD_STEPS, "batch": recipe.batch_size, "warm": watch.restart}
        classifying.train_head(**given, kind="crt", weights=None, out=str(folder / "head"))
        return HEAD_STEPS * recipe.batch_size

    return Rival(OFFICIAL, 20, [partial(stock, n) for n in _loaders(load)])


def few_shot_head(load: Workload) -> Race:
    """Trains a head with the recipe that every profile has for frozen backbones."""
    recipe = Recipe(min_steps=1000, batch_size=128)
    training = f"backbones.{BACKBONE}.training={{min_steps=1000, batch_size=128}}"

    def ours(watch: Stopwatch, folder: Path) -> float:
        # Only a model with stored weights may be frozen.
        save_for_hf(timm.create_model(BACKBONE), folder / "model", safe_serialization=True)
        stored = f"backbones.{BACKBONE}.encoder={{model='{folder / 'model'}', pretrained=true}}"
        head = _trials(load, folder, "fewshot", training, stored)[0].classifier
        assert head
        watch.restart()
        head.run_here()
        return recipe.images_for(0)

    return Race("Few-shot head", "images", ours, [_official_heads(load, recipe)])


def rebalancers(load: Workload) -> Race:
    recipes = [load.of(name).training for name in SECOND_STAGES]

    def ours(watch: Stopwatch, folder: Path) -> float:
        brief = f"backbones.{BACKBONE}.training.min_steps=1"
        first, *second = _trials(load, folder, "conventional", brief)
        assert first.classifier
        first.classifier.run_here()
        watch.restart()
        for trial in second:
            next(
                up for up in trial.result.inputs if isinstance(up.spec, specs.Rebalance)
            ).run_here()
        return sum(recipe.images_for(len(load.train)) for recipe in recipes)

    return Race("LWS and cRT", "images", ours, [_official_heads(load, recipes[0])])
