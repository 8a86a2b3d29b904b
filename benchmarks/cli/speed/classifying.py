"""The races of the classifier: its training, and its input pipeline alone."""

from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.cli.speed.race import CONFIGURED, OFFICIAL, OURS, Lap, Race, Rival, Stopwatch, row
from benchmarks.cli.speed.stock.classifying import run_trial
from benchmarks.cli.speed.stock.loading import Loader
from benchmarks.cli.speed.workload import Workload
from benchmarks.suites.plan import plan_suite
from methods import registry
from methods.data.augment import Augment
from methods.data.batches import AugmentedImages, draws
from methods.data.images import ImageFile
from methods.data.mixture import epoch_batch
from methods.settings import Augmentation
from methods.workspace import current, working_in

BACKBONE = "resnet18"
SIZE, PHOTO_SIDE = 224, 512
BATCH, STEPS = 64, 60
UNSTORED, ONE_LOADER = "The same, with no room in the store", "one loader"


def classifier_training(load: Workload) -> Race:
    recipe = load.config.backbones[BACKBONE].training
    steps = recipe.steps_for(len(load.train))

    def ours(watch: Stopwatch, folder: Path) -> float:
        run = load.run_spec("workers=1", backbones=[BACKBONE])
        run = replace(run, methods=[registry.method("vanilla")])
        (trial,) = plan_suite(run, *run.open(Path(), folder)).trials
        watch.restart()
        trial.result.run_here()
        return steps * recipe.batch_size

    def stock(official: bool, workers: int, watch: Stopwatch, folder: Path) -> float:
        given = load.trial(load.config.backbones[BACKBONE], official, workers)
        run_trial(**given, out=str(folder / "classifier"))
        return steps * recipe.batch_size

    loaders = [load.cores] if load.machine.device == "cuda" else [0, load.cores]
    rivals = [
        Rival(name, 2, [partial(stock, name == OFFICIAL, count) for count in loaders])
        for name in (OFFICIAL, CONFIGURED)
    ]
    return Race("Classifier with RandAugment", "images", ours, rivals)


def input_pipeline(load: Workload) -> Race:
    """Batches as they are sent to a GPU, from a loader process on each core."""
    rows, settings = load.enlarged(PHOTO_SIDE), Augmentation()
    photos = [ImageFile(Path(file), file) for file, _ in rows]

    def ours(loaders: int, is_stored: bool, watch: Stopwatch, folder: Path) -> float:
        batches = (draws(epoch_batch(len(photos), BATCH, 0, n), BATCH * n) for n in range(STEPS))
        with working_in(replace(current(), loaders=loaders, checkpoints=folder)):
            images = AugmentedImages(photos, Augment(settings, SIZE))
            if not is_stored:
                images.store.capacity = 0
            deque(images.bytes_ahead(batches, BATCH), 0)
        return STEPS * BATCH

    def stock(official: bool, watch: Stopwatch, folder: Path) -> float:
        loader = Loader(SIZE, settings.model_dump(), official, load.cores)
        deque(loader.training(rows, STEPS, BATCH), 0)
        return STEPS * BATCH

    def more(laps: Mapping[str, Lap]) -> list[dict[str, Any]]:
        rates = {"unit": "images", "rate": laps[OURS].rate, "baseline_rate": laps[ONE_LOADER].rate}
        ratio = laps[OURS].rate / laps[ONE_LOADER].rate
        return [row(f"{load.cores} loaders", ONE_LOADER, ratio, None, **rates)]

    return Race(
        f"Input pipeline at {SIZE} px",
        "images",
        partial(ours, load.cores, True),
        [Rival(name, 2, [partial(stock, name == OFFICIAL)]) for name in (OFFICIAL, CONFIGURED)],
        also={UNSTORED: partial(ours, load.cores, False)},
        references={ONE_LOADER: partial(ours, 1, True)},
        more=more,
    )
