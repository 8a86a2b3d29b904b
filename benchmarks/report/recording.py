"""Makes a finished trial's record from the outputs of its stages."""

import json
import platform
import subprocess
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from shutil import which
from typing import Any

from benchmarks import __version__
from benchmarks.classifier.metrics import Scores
from benchmarks.commands.setup import Setup
from benchmarks.graph.code import digest, library_versions
from benchmarks.report.records import Record
from benchmarks.suites.plan import Trial


def make_record(trial: Trial, setup: Setup, headline: str = "top1") -> Record:
    scores = Scores.model_validate_json((trial.result.job.folder / "scores.json").read_bytes())
    config, pool = setup.config, dict.fromkeys(("synthetic", "kept"), [0] * len(scores.tested))
    if trial.pool:
        pool = json.loads((trial.pool.job.folder / "counts.json").read_bytes())
    train, lineage = trial.train, trial.result.lineage()
    seconds: dict[str, float] = {}
    for stage in lineage:
        if stage.job.is_done:  # unless it was deleted from the cache since
            summary = stage.job.summary()
            spent = summary["seconds"] * summary["replicas"]
            seconds[stage.kind] = seconds.get(stage.kind, 0) + spent
    machine = (trial.classifier or trial.result).job.summary()
    del machine["seconds"]
    return Record(
        id=trial.result.key,
        suite=setup.suite.name,
        dataset=setup.dataset.name,
        profile=setup.profile,
        method=trial.method.name,
        backbone=trial.backbone,
        rebalance=trial.rebalance.name if trial.rebalance else None,
        seed=trial.seed,
        metrics=scores.metrics,
        headline=headline,
        classes={
            "name": [category.title for category in train.classes],
            "group": [config.longtail.group(count) for count in train.counts],
            "real": train.counts,
            **pool,
            "tested": scores.tested,
            "top1": scores.per_class,
        },
        settings=_settings(trial, setup),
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
    if not trial.classifier:
        return []
    return list(json.loads((trial.classifier.job.folder / "losses.json").read_bytes()))


def _settings(trial: Trial, setup: Setup) -> dict[str, Any]:
    """Only those that bear on this trial."""
    method, used = (
        trial.method,
        {"longtail", "test_images_per_class", "score_on", trial.method.name},
    )
    config, extra = setup.config, dict[str, Any](protocol=setup.protocol.name)
    if setup.protocol.few_shot:
        used.add("fewshot")
    if setup.dataset.source:
        used.add("own_data")
    if setup.suite.name == "vlm":
        used.add("vlm")
    elif method.kind != "learner":
        extra["classifier"] = config.backbones[trial.backbone].model_dump(mode="json")
    if size := trial.pool_settings:
        extra |= {"pool": size.model_dump(mode="json"), "policy": size.policy}
    if method.folder:
        used.add("outside_pools")
    if method.uses_generator:
        parts = config.generation(method)._asdict().items()
        extra |= {name: part and part.model_dump(mode="json") for name, part in parts}
    if method.uses_captions:
        used.add("captioner")
    if method.uses_prompts:
        used.add("prompts")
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
