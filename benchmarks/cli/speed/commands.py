"""The races of whole commands, from cold, against a script for each step."""

import json
import os
import subprocess
import sys
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from benchmarks.cli.speed.race import CONFIGURED, OFFICIAL, Race, Rival, Stopwatch
from benchmarks.cli.speed.workload import PROFILE, Row, Workload
from methods.seeds import pick, random_for

SEEDS, BACKBONES = (0, 1, 2), ("mini-cnn", "resnet18")
METHODS, SECOND_STAGES = ("vanilla", "mixup", "real-guidance", "da-fusion"), ("lws", "crt")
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


def _command(load: Workload, *arguments: object) -> None:
    settings = (f"--set={setting}" for setting in load.assignments)
    python("-m", "benchmarks", *arguments, "--profile", PROFILE, *settings)


def _scripts(load: Workload, folder: Path, phases: Sequence[Sequence[Step]]) -> None:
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


def _pool(load: Workload, method: str, official: bool, folder: Path) -> tuple[Step, list[Row]]:
    """The step that makes it, and its images."""
    folder.mkdir()
    learnt, rng = method == "da-fusion", random_for(folder.name)
    requests = [
        {
            "prompt": f"a photo of a <word-{label}>" if learnt else f"a photo of a class {label}",
            "seed": number,
            "source": file,
            "strength": pick(rng, load.of(method).strengths),
            "file": str(folder / f"{number}.png"),
        }
        for number, (file, label) in enumerate(_sources(load))
    ]
    step = load.sampling(official, load.config.sampling.batch_size) | {"step": "sampling:sample"}
    step |= {"requests": requests, "words": str(folder) if learnt else None}
    return step, [(str(folder / f"{n}.png"), label) for n, (_, label) in enumerate(_sources(load))]


def _inversion(load: Workload, official: bool, folder: Path) -> Step:
    return load.inversion(official, load.train, folder) | {"step": "tuning:invert"}


def _suite_scripts(load: Workload, official: bool, watch: Stopwatch, folder: Path) -> float:
    words, pools, classifiers, heads = [list[Step]() for _ in range(4)]
    for seed, method in product(SEEDS, METHODS):
        place, pool = folder / f"{method}-{seed}", list[Row]()
        if method in ("real-guidance", "da-fusion"):
            step, pool = _pool(load, method, official, place)
            (pools if step["words"] else words).append(step)
            if step["words"]:
                words.insert(0, _inversion(load, official, place))
        for backbone in BACKBONES:
            given = load.classifier(backbone, official) | {"pool": pool, "test": load.test}
            steps = load.config.backbones[backbone].training.steps_for(len(load.train))
            out, mixup = f"{place}-{backbone}", load.of("mixup").probability * (method == "mixup")
            classifiers.append(
                given | {"step": "classifying:train", "steps": steps, "mixup": mixup, "out": out}
            )
            for kind in SECOND_STAGES:
                recipe = load.of(kind).training
                head = {"step": "classifying:train_head", "kind": kind, "weights": out}
                head |= {"steps": recipe.steps_for(len(load.train)), "batch": recipe.batch_size}
                heads.append(
                    given | head | {"views": load.config.rebalance_views, "out": out + kind}
                )
    _scripts(load, folder, [words, pools, classifiers, heads])
    return 1


def _against(stock: Any, targets: tuple[float | None, float | None]) -> list[Rival]:
    pairs = zip((OFFICIAL, CONFIGURED), targets, strict=True)
    return [Rival(name, target, [partial(stock, name == OFFICIAL)]) for name, target in pairs]


def whole_suite(load: Workload) -> Race:
    def ours(watch: Stopwatch, folder: Path) -> float:
        lists = {"methods": METHODS, "seeds": SEEDS, "backbone": BACKBONES}
        lists["rebalance"] = SECOND_STAGES
        options = (f"--{name}={','.join(map(str, items))}" for name, items in lists.items())
        _command(
            load, "run", "--suite=conventional", "--dataset", load.photos, "--out", folder, *options
        )
        return 1

    rivals = _against(partial(_suite_scripts, load), (6, 2))
    return Race("A whole suite, from cold", "suites", ours, rivals, once=True)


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
        step = _pool(load, "da-fusion", official, folder / "pool")[0]
        _scripts(load, folder, [[_inversion(load, official, folder / "pool")], [step]])
        return 1

    rivals = _against(stock, (None, None))
    return Race(
        "`augment`, from cold", "runs", command, rivals, once=True, also={"The same in Python": api}
    )
