"""The races of whole commands, from cold, against a script for each step."""

import json
import os
import subprocess
import sys
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from benchmarks.cli.speed.race import CONFIGURED, OFFICIAL, Race, Rival, Stopwatch
from benchmarks.cli.speed.workload import PROFILE, Row, Workload
from methods.seeds import pick, random_for

PHONE_SIDE, DISTINCT_PHOTOS, PREDICTED = 3000, 20, 300
"""A phone's photo has 4,000 by 3,000 pixels."""
Step = dict[str, Any]
WITH_THE_API = """
import json, sys
from benchmarks.api import Augmenter
photos, settings, rows, cache = json.loads(sys.argv[1])
made = Augmenter.fit(photos, method="da-fusion", profile="mini", settings=settings, cache=cache)
labels = [made.classes[label] for _, label in rows]
images = made.generate_many([file for file, _ in rows], [""] * len(rows), labels=labels)
for number, image in enumerate(images):
    image.save(f"{cache}/{number}.png", compress_level=1)
"""


def python(*arguments: object, threads: int | None = None) -> None:
    limit = {"OMP_NUM_THREADS": str(threads)} if threads else {}
    line = [sys.executable, *map(str, arguments)]
    result = subprocess.run(line, env=os.environ | limit, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(result.stdout + result.stderr)


def _command(load: Workload, command: str, *arguments: object) -> None:
    settings = (f"--set={setting}" for setting in load.assignments)
    python("-m", "benchmarks", command, "--profile", PROFILE, *settings, *arguments)


def scripts(load: Workload, folder: Path, phases: Sequence[Sequence[Step]]) -> None:
    """Runs as many steps at a time as we have workers. A step that is alone gets every core."""

    def script(threads: int | None, step: Step) -> None:
        (file := folder / f"{uuid.uuid4().hex}.json").write_text(json.dumps(step))
        python("-m", "benchmarks.cli.speed.stock", file, threads=threads)

    with ThreadPoolExecutor(load.machine.slots) as slots:
        for steps in phases:
            list(slots.map(partial(script, load.machine.threads if steps[1:] else None), steps))


def _sources(load: Workload) -> list[Row]:
    counts = load.config.pool.counts(load.images.counts)
    members = ([row for row in load.train if row[1] == label] for label in range(load.classes))
    pairs = zip(members, counts, strict=True)
    return [rows[n % len(rows)] for rows, count in pairs for n in range(count)]


def _sampling(load: Workload, official: bool, folder: Path) -> Step:
    """The step that makes DA-Fusion's pool, with the words that `folder` holds."""
    rng = random_for("strengths")
    requests = [
        {
            "prompt": f"a photo of a <word-{label}>",
            "seed": number,
            "source": file,
            "strength": pick(rng, load.of("da-fusion").strengths),
            "file": str(folder / f"{number}.png"),
        }
        for number, (file, label) in enumerate(_sources(load))
    ]
    step = load.sampling(official, load.config.sampling.batch_size) | {"step": "sampling:sample"}
    return step | {"requests": requests, "words": str(folder)}


def own_photos(load: Workload) -> Race:
    """DA-Fusion from photos to new images, through both of our interfaces."""

    def command(watch: Stopwatch, folder: Path) -> float:
        places = ("--out", folder / "images", "--cache", folder / "cache")
        _command(load, "augment", load.photos / "train", "--method=da-fusion", *places)
        return 1

    def api(watch: Stopwatch, folder: Path) -> float:
        given = [load.photos / "train", load.settings, _sources(load), folder]
        python("-c", WITH_THE_API, json.dumps(given, default=str))
        return 1

    def stock(official: bool, watch: Stopwatch, folder: Path) -> float:
        inversion = load.inversion(official, load.train, folder) | {"step": "tuning:invert"}
        scripts(load, folder, [[inversion], [_sampling(load, official, folder)]])
        return 1

    rivals = [
        Rival(name, 1.5, [partial(stock, name == OFFICIAL)]) for name in (OFFICIAL, CONFIGURED)
    ]
    also = {"The same in Python": api}
    return Race("`augment`, from cold", "runs", command, rivals, also=also)


def prediction(load: Workload) -> Race:
    """A ResNet-18 at 224 px. One step of training is enough, since only the clock will judge it."""
    runs, exported = load.folder / "trial", load.folder / "exported"
    brief = "--set=backbones.resnet18={encoder={size=224}, training={min_steps=1}}"
    trial = ("--suite=conventional", "--methods=vanilla", "--seeds=0", "--backbone=resnet18")
    _command(load, "run", *trial, "--dataset", load.photos, "--out", runs, "--in-process", brief)
    python("-m", "benchmarks", "export", runs, "--method=vanilla", "--to", exported)
    photos = cycle(file for file, _ in load.enlarged(PHONE_SIDE, DISTINCT_PHOTOS))
    files = list(islice(photos, PREDICTED))

    def ours(watch: Stopwatch, folder: Path) -> float:
        python("-m", "benchmarks", "predict", exported, *files)
        return len(files)

    def stock(official: bool, watch: Stopwatch, folder: Path) -> float:
        step: Step = {"step": "predicting:predict", "folder": str(exported), "files": files}
        step |= {"precision": load.precision, "official": official, "workers": load.cores}
        scripts(load, folder, [[step | {"out": str(folder / "labels")}]])
        return len(files)

    rivals = [
        Rival(OFFICIAL, 2, [partial(stock, True)]),
        Rival(CONFIGURED, None, [partial(stock, False)]),
    ]
    return Race("`predict` on 12-megapixel JPEGs, from cold", "images", ours, rivals)
