"""Makes a trial's record from the outputs of its stages."""

import platform
import subprocess
from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from shutil import which
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python

from benchmarks import __version__
from benchmarks.classifier.metrics import Scores
from benchmarks.commands.setup import Setup
from benchmarks.datasets.dataset import Exam
from benchmarks.execution.failures import Failure
from benchmarks.files import printable
from benchmarks.graph.code import code_of, digest, library_versions
from benchmarks.graph.origin import Origin
from benchmarks.graph.seal import Seal
from benchmarks.graph.stages import Stage
from benchmarks.report.costs import cost_of
from benchmarks.report.history import now
from benchmarks.report.identity import code_digest, inputs_digest
from benchmarks.report.records import Outcomes, Record
from benchmarks.report.summary import method_notes, protocol_notes, second_stage_notes
from benchmarks.stages.outputs import COUNTS, LOSSES, SCORES
from benchmarks.suites.plan import Trial
from benchmarks.suites.trials import SuitePlan

CURVE_POINTS = 100
SHARDS = ("render", "adopt", "caption", "write")
"""There may be thousands of these. The seals of the outputs that use them name them."""
HARNESS = (
    "benchmarks.classifier.model:Classifier",
    *(f"benchmarks.stages.learning:{name}" for name in ("train", "train_features")),
    *(f"benchmarks.stages.frozen:{name}" for name in ("encode_views", "train_frozen")),
    *(f"benchmarks.stages.evaluation:{name}" for name in ("test_features", "evaluate")),
)
"""With what they call, the code that trains and scores every method's classifier."""


def make_record(
    trial: Trial, plan: SuitePlan, failure: Failure | None = None, table: str | None = None
) -> Record:
    """With a `failure`, of a trial that did not finish; an empty one, of one yet to run.

    `table` is its `run_name`, if that is not the usual one.
    """
    setup, train, lineage = plan.setup, trial.train, trial.result.lineage()
    scores = Scores()
    pool, curve = dict.fromkeys(("synthetic", "kept"), _planned_pool(trial)), []
    version = None
    if failure is None:
        version = Seal.read(trial.result.job.folder).version
        scores = SCORES.read(trial.result.job.folder)
        if trial.classifier:
            curve = LOSSES.read(trial.classifier.job.folder)
        if trial.pool:
            pool = COUNTS.read(trial.pool.job.folder)
    summary = {} if failure else (trial.classifier or trial.result).job.summary()
    machine = {name: summary[name] for name in summary.keys() - {"seconds", "warnings"}}
    done = (stage.job for stage in lineage if stage.job.is_done)
    models = {name: model for stage in lineage for name, model in stage.models.items()}
    parts = {"dataset": setup.dataset, "method": trial.method, "rebalance": trial.rebalance}
    typed = _settings(trial, setup)
    settings = to_jsonable_python(typed)
    inputs, code = inputs_digest(trial, plan, typed), code_digest(trial)
    folders = plan.folders.get(trial.method)
    names = (setup.suite.name, setup.dataset.name, setup.profile, trial.method.name)
    optional = {
        "reused": _reused(lineage),
        "folders": folders,
        "source": setup.dataset.source and printable(setup.dataset.source),
        "table": table,
    }
    bearing = (*(f"{name}." for name in settings), f"backbones.{trial.backbone}.")
    return Record(
        id=digest(repr((trial.result.key, names, settings, inputs, code, folders, plan.headline))),
        suite=setup.suite.name,
        dataset=setup.dataset.name,
        profile=setup.profile,
        method=trial.method.name,
        backbone=trial.backbone,
        rebalance=trial.rebalance.name if trial.rebalance else None,
        seed=trial.seed,
        metrics=scores.metrics,
        unavailable=scores.unavailable,
        headline=plan.headline,
        error=failure.cause if failure else None,
        log=failure.log if failure else None,
        warnings=sorted({text for job in done for text in job.summary()["warnings"]}),
        titles={name: part.title for name, part in parts.items() if part},  # type: ignore[attr-defined]
        notes=[*protocol_notes(trial, plan), *second_stage_notes(trial.rebalance, setup.config)],
        method_notes=method_notes(
            trial.method, train, setup.config, trial.pool_settings, setup.suite.name == "sweep"
        ),
        classes={
            "name": [category.title for category in train.classes],
            "group": [setup.config.longtail.group(count) for count in train.counts],
            "real": train.counts,
            **pool,
            "tested": scores.tested,
            "top1": scores.per_class,
        },
        outcomes=_outcomes(scores, plan.exams[trial.seed], plan.headline),
        curve=[
            (s, round(curve[s], 4))
            for s in range(0, len(curve), max(1, len(curve) // CURVE_POINTS))
        ],
        settings=settings,
        provenance={
            "version": __version__,
            "commit": _commit(),
            "created": now(),
            "python": platform.python_version(),
            "libraries": _libraries(lineage),
            "models": {name: model.revision for name, model in models.items()},
            "weights": {name: model.digest for name, model in models.items()},
            "inputs": inputs,
            "code": code,
            "harness": code_of(*HARNESS).digest,
            "changed": [key for key in setup.changed if f"{key}.".startswith(bearing)],
            "data": plan.data,
            "split": digest(repr([picture.identity for picture in train.pictures])),
            "pool": trial.pool and trial.pool.key,
            "output": version,
            "outputs": [stage.key for stage in lineage if stage.kind not in SHARDS],
            "test_images": len(scores.predictions),
            "selection": "last step",
            **dict(sorted(machine.items())),
            **{name: value for name, value in optional.items() if value},
        },
        cost={"classifier_steps": len(curve), **cost_of(trial, sum(pool["synthetic"]))},
    )


def _planned_pool(trial: Trial) -> list[int]:
    """Each class's images in a pool from another tool, which are known before it is copied."""
    shards = [up for up in trial.pool.inputs if up.kind == "adopt"] if trial.pool else []
    labels = [label for shard in shards for label in shard.job.arguments["images"].labels]
    counts = np.bincount(np.array(labels, int), minlength=len(trial.train.classes))
    if trial.pool and shards:
        counts = np.minimum(counts, trial.pool.job.arguments["counts"])
    return list(counts.tolist())


def _libraries(lineage: Sequence[Stage]) -> dict[str, str]:
    """The versions that made its outputs, which for cached ones may not be those installed."""
    versions: dict[str, dict[str, None]] = {}
    for stage in lineage:
        made = Origin.read(stage.job.folder).libraries if stage.job.is_done else {}
        for name, version in made.items():
            versions.setdefault(name, {})[version] = None
    return library_versions() | {name: " and ".join(own) for name, own in versions.items()}


def _reused(lineage: Sequence[Stage]) -> dict[str, list[str]]:
    """For each kind of stage that other code made, what has changed in it since."""
    changes: dict[str, set[str]] = {}
    for stage in lineage:
        if stage.earlier and stage.job.is_reused:
            changes.setdefault(stage.kind, set()).update(stage.earlier.changes)
    return {kind: sorted(own) for kind, own in changes.items()}


def _outcomes(scores: Scores, exam: Exam, headline: str) -> Outcomes | None:
    if not scores.predictions:
        return None
    labels = np.array(exam.images.labels)
    strata = {"balanced": labels, "group_mean": np.array(exam.groups)}.get(headline, 0 * labels)
    hits = (labels == scores.predictions)[np.argsort(strata, kind="stable")]
    sizes = np.unique(strata, return_counts=True)[1].tolist()
    return Outcomes(strata=sizes, hits=b64encode(np.packbits(hits).tobytes()).decode())


def _settings(trial: Trial, setup: Setup) -> dict[str, Any]:
    """Only those that bear on this trial."""
    config, method = setup.config, trial.method
    sees_names = method.kind != "mixer" or setup.suite.name == "vlm"
    bearing = {
        "fewshot": setup.protocol.few_shot,
        "own_data": setup.dataset.source,
        "quality": setup.suite.measures_pools,
        "vlm": setup.suite.name == "vlm",
        "outside_pools": method.folder,
        "captioner": method.uses_captions,
        "prompts": method.uses_prompts,
        "rebalance_views": trial.rebalance,
        "meta_class": sees_names,
        "meta_classes": sees_names and config.meta_classes,
    }
    used = {"longtail", "test_images_per_class", "score_on", method.name}
    used |= {name for name, bears in bearing.items() if bears}
    used |= {trial.rebalance.name} if trial.rebalance else set()
    extra: dict[str, Any] = {"protocol": setup.protocol.name}
    if method.kind != "learner" and trial.backbone in config.backbones:
        extra["classifier"] = config.backbones[trial.backbone]
    if size := trial.pool_settings:
        extra |= {"pool": size, "policy": size.policy}
    if method.uses_generator:
        extra |= config.generation(method)._asdict()
    return {name: value for name, value in config if name in used} | extra


@cache
def _commit() -> str | None:
    """None unless this package runs from its own checkout."""
    root = Path(__file__).parents[2]
    if not ((root / ".git").exists() and which("git")):
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    return subprocess.run(command, cwd=root, capture_output=True, text=True).stdout.strip() or None
