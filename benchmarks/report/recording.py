"""Makes a trial's record from the outputs of its stages."""

import platform
import subprocess
from base64 import b64encode
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from shutil import which
from typing import Any

import numpy as np

from benchmarks import __version__
from benchmarks.classifier.metrics import Scores
from benchmarks.commands.setup import Setup
from benchmarks.datasets.dataset import Exam
from benchmarks.execution.failures import Failure
from benchmarks.graph.code import digest, fingerprint, library_versions
from benchmarks.graph.seal import Seal
from benchmarks.report.costs import cost_of
from benchmarks.report.records import Outcomes, Record
from benchmarks.report.summary import method_notes, protocol_notes
from benchmarks.stages.outputs import COUNTS, LOSSES, SCORES
from benchmarks.suites.plan import Trial
from benchmarks.suites.trials import SuitePlan

CURVE_POINTS = 100
HARNESS = ("benchmarks.stages.frozen", "benchmarks.stages.evaluation")
"""With what they import, the code that trains and scores every method's classifier."""


def make_record(trial: Trial, plan: SuitePlan, failure: Failure | None = None) -> Record:
    """With a `failure`, of a trial that did not finish; an empty one, of one yet to run."""
    setup, train, lineage = plan.setup, trial.train, trial.result.lineage()
    scores = Scores()
    pool, curve = dict.fromkeys(("synthetic", "kept"), [0] * len(train.classes)), []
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
    models = {name: revision for stage in lineage for name, revision in stage.revisions.items()}
    code = sorted({item for stage in lineage for item in stage.job.code.items()})
    hardware = (plan.machine.device, plan.machine.precision)
    parts = {"dataset": setup.dataset, "method": trial.method, "rebalance": trial.rebalance}
    settings = _settings(trial, setup)
    bearing = (*(f"{name}." for name in settings), f"backbones.{trial.backbone}.")
    return Record(
        id=digest(repr((trial.result.key, settings, plan.data, plan.headline))),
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
        notes=protocol_notes(trial, plan),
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
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "python": platform.python_version(),
            "libraries": library_versions(),
            "models": models,
            "recipe": digest(repr((code, sorted(models.items()), library_versions(), hardware))),
            "harness": digest(
                repr((list(map(fingerprint, HARNESS)), library_versions(), hardware))
            ),
            "changed": [key for key in setup.changed if f"{key}.".startswith(bearing)],
            "data": plan.data,
            "split": digest(repr([picture.identity for picture in train.pictures])),
            "pool": trial.pool and trial.pool.key,
            "output": version,
            "test_images": len(scores.predictions),
            "selection": "last step",
            **dict(sorted(machine.items())),
        },
        cost={"classifier_steps": len(curve), **cost_of(trial, sum(pool["synthetic"]))},
    )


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
    bearing = {
        "fewshot": setup.protocol.few_shot,
        "own_data": setup.dataset.source,
        "quality": setup.suite.measures_pools,
        "vlm": setup.suite.name == "vlm",
        "outside_pools": method.folder,
        "captioner": method.uses_captions,
        "prompts": method.uses_prompts,
        "rebalance_views": trial.rebalance,
    }
    used = {"longtail", "test_images_per_class", "score_on", method.name}
    used |= {name for name, bears in bearing.items() if bears}
    used |= {trial.rebalance.name} if trial.rebalance else set()
    extra: dict[str, Any] = {"protocol": setup.protocol.name}
    if method.kind != "learner" and trial.backbone in config.backbones:
        extra["classifier"] = config.backbones[trial.backbone].model_dump(mode="json")
    if size := trial.pool_settings:
        extra |= {"pool": size.model_dump(mode="json"), "policy": size.policy}
    if method.uses_generator:
        parts = config.generation(method)._asdict().items()
        extra |= {name: part and part.model_dump(mode="json") for name, part in parts}
    return config.model_dump(mode="json", include=used) | extra


@cache
def _commit() -> str | None:
    """None unless this package runs from its own checkout."""
    root = Path(__file__).parents[2]
    if not ((root / ".git").exists() and which("git")):
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    return subprocess.run(command, cwd=root, capture_output=True, text=True).stdout.strip() or None
