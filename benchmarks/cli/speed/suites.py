"""The races of whole suites on pre-trained backbones, against a script for each trial."""

from itertools import product
from pathlib import Path

from benchmarks.api.preflight import download_models, refuse_missing_models
from benchmarks.cli.options import console
from benchmarks.cli.speed.commands import python, scripts
from benchmarks.cli.speed.race import CONFIGURED, Race, Rival, Stopwatch
from benchmarks.cli.speed.workload import Workload
from benchmarks.datasets.catalogue import user_dataset
from benchmarks.engine.contents import Contents
from benchmarks.engine.models import Models
from benchmarks.suites.registry import SUITES
from benchmarks.suites.run_spec import RunSpec

PROFILE, SUITE = "cpu", "conventional"
SEEDS, METHODS, SECOND_STAGES = (0, 1, 2), ("vanilla", "mixup"), ("lws", "crt")


def fine_tuned(load: Workload) -> Race:
    return _suite(load, "A suite that fine-tunes ResNet-18, from cold", "resnet18")


def frozen(load: Workload) -> Race:
    return _suite(load, "A suite on frozen DINOv2-small, from cold", "dinov2-small")


def _suite(load: Workload, work: str, backbone: str) -> Race:
    run = RunSpec.check(
        suite=SUITES[SUITE],
        methods=METHODS,
        rebalancers=SECOND_STAGES,
        backbones=[backbone],
        dataset=user_dataset(str(load.photos)),
        profile=PROFILE,
        seeds=SEEDS,
        assignments=load.more,
    )
    settings, models = run.config.backbones[backbone], Models(Contents(load.folder))
    # Neither side's time includes the download.
    place = models.find(settings.encoder).folder
    refuse_missing_models(run, models.found)
    download_models(models.found, console)

    def ours(watch: Stopwatch, folder: Path) -> float:
        lists = {"methods": METHODS, "seeds": SEEDS, "rebalance": SECOND_STAGES}
        options = [f"--{name}={','.join(map(str, items))}" for name, items in lists.items()]
        options += [f"--suite={SUITE}", f"--profile={PROFILE}", f"--backbone={backbone}"]
        options += (f"--set={setting}" for setting in load.more)
        python("-m", "benchmarks", "run", "--dataset", load.photos, "--out", folder, *options)
        return 1

    def stock(watch: Stopwatch, folder: Path) -> float:
        local = settings.changed(encoder=settings.encoder.changed(model=str(place)))
        given = load.trial(local, official=False, workers=0) | {"step": "classifying:run_trial"}
        recipes = {name: getattr(run.config, name).training for name in SECOND_STAGES}
        given["second_stages"] = {
            name: (recipe.steps_for(len(load.train)), recipe.batch_size)
            for name, recipe in recipes.items()
        }
        given["rebalance_views"] = run.config.rebalance_views
        mixing = {"vanilla": 0, "mixup": load.of("mixup").probability}
        trials = [
            given | {"mixup": mixing[method], "out": str(folder / f"{method}-{seed}")}
            for method, seed in product(METHODS, SEEDS)
        ]
        scripts(load, folder, [trials])
        return 1

    return Race(work, "suites", ours, [Rival(CONFIGURED, 2.5, [stock])], once=True)
