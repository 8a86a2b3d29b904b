"""Makes a finished trial's record from the outputs of its stages."""

import json
import platform
import subprocess
from collections import Counter
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from shutil import which
from typing import Any

from benchmarks import __version__
from benchmarks.classifier.metrics import Scores
from benchmarks.config.settings import Config
from benchmarks.graph.code import digest, library_versions
from benchmarks.report.records import Record
from benchmarks.suites.plan import Trial
from methods.data.pools import read_pool


def make_record(trial: Trial, config: Config, *, suite: str, dataset: str, profile: str) -> Record:
    scores = Scores.model_validate_json((trial.result.job.folder / "scores.json").read_bytes())
    pool = read_pool(trial.pool.job.folder) if trial.pool else []
    made = Counter(image.request.target for image in pool)
    kept = Counter(image.request.target for image in pool if image.kept)
    train, lineage = trial.train, trial.result.lineage()
    seconds: dict[str, float] = {}
    for stage in lineage:
        if stage.job.is_done:  # unless it was deleted from the cache since
            summary = stage.job.summary()
            spent = summary["seconds"] * summary["replicas"]
            seconds[stage.kind] = seconds.get(stage.kind, 0) + spent
    machine = trial.classifier.job.summary()
    del machine["seconds"]
    return Record(
        id=trial.result.key,
        suite=suite,
        dataset=dataset,
        profile=profile,
        method=trial.method.name,
        backbone=trial.backbone,
        rebalance=trial.rebalance.name if trial.rebalance else None,
        seed=trial.seed,
        metrics=scores.metrics,
        classes={
            "name": [category.name for category in train.classes],
            "group": [config.longtail.group(count) for count in train.counts],
            "real": train.counts,
            "synthetic": [made[label] for label in range(len(train.classes))],
            "kept": [kept[label] for label in range(len(train.classes))],
            "top1": scores.per_class,
        },
        settings=_settings(trial, config),
        provenance={
            "version": __version__,
            "commit": _commit(),
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "python": platform.python_version(),
            "libraries": library_versions(),
            "models": {name: rev for stage in lineage for name, rev in stage.revisions.items()},
            "split": digest(repr([picture.identity for picture in train.pictures])),
            "test_images": len(scores.predictions),
            "selection": "last step",
            **machine,
        },
        cost={
            "classifier_steps": len(losses(trial)),
            "seconds": {kind: round(total, 1) for kind, total in seconds.items()},
        },
    )


def losses(trial: Trial) -> list[float]:
    return list(json.loads((trial.classifier.job.folder / "losses.json").read_bytes()))


def _settings(trial: Trial, config: Config) -> dict[str, Any]:
    """Only those that bear on this trial."""
    method, used = trial.method, {"longtail", "test_images_per_class", trial.method.name}
    extra: dict[str, Any] = {}
    if method.kind != "learner":
        extra["classifier"] = config.backbones[trial.backbone].model_dump(mode="json")
    if trial.pool:
        used.add("pool")
        extra["policy"] = "matched"
    if method.uses_generator:
        parts = config.generation(method)._asdict().items()
        extra |= {name: part and part.model_dump(mode="json") for name, part in parts}
    if method.uses_text:
        used |= {"captioner", "prompts"}
    if trial.rebalance:
        used |= {trial.rebalance.name, "rebalance_views"}
    return config.model_dump(mode="json", include=used) | extra


@cache
def _commit() -> str | None:
    """None unless this package runs from its own checkout."""
    root = Path(__file__).parents[2]
    if not ((root / ".git").exists() and which("git")):
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    return subprocess.run(command, cwd=root, capture_output=True, text=True).stdout.strip() or None
