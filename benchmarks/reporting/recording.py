"""Makes a trial's record from the outputs of its stages."""

import platform
import subprocess
from base64 import b64encode
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from shutil import which
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python

from benchmarks import __version__
from benchmarks.datasets.dataset import TestSet
from benchmarks.engine.code import code_of, digest, library_versions
from benchmarks.engine.describe import describe
from benchmarks.engine.failures import Failure
from benchmarks.engine.graph import Stage
from benchmarks.engine.manifest import Manifest, Origin
from benchmarks.files import printable
from benchmarks.reporting.experiments import columns_of
from benchmarks.reporting.history import now
from benchmarks.reporting.notes import method_notes, protocol_notes, second_stage_notes
from benchmarks.reporting.records import Outcomes, Record
from benchmarks.stages import specs
from benchmarks.stages.metrics import METRICS, Scores
from benchmarks.stages.outputs import COUNTS, LOSSES, SCORES
from benchmarks.suites.plan import SuitePlan
from benchmarks.suites.run_spec import RunSpec
from benchmarks.suites.trial import CLASSIFIER, Trial, TrialSpec
from methods.entry import ZERO_SHOT

CURVE_POINTS = 100
HARNESS = (
    CLASSIFIER,
    *(spec.function for spec in (specs.Train, specs.TrainFeatures, specs.EncodeViews)),
    *(spec.function for spec in (specs.TrainFrozen, specs.TestFeatures, specs.Evaluate)),
)
"""With what they call, the code that trains and scores every method's classifier."""
UNRUN = Failure("", "")
"""Stands for the failure of a trial that has yet to run."""


def make_record(
    trial: Trial, plan: SuitePlan, failure: Failure | None = None, table: str | None = None
) -> Record:
    """The record of a finished trial or, with a `failure`, of one that did not finish.

    `table` is its `run_name`, if that is not the usual one.
    """
    run, train, lineage = plan.run, trial.train, trial.result.lineage()
    scores = Scores()
    pool, curve = dict.fromkeys(("synthetic", "kept"), _planned_pool(trial)), []
    version = None
    if failure is None:
        version = Manifest.read(trial.result.folder).version
        scores = SCORES.read(trial.result.folder)
        if trial.classifier:
            curve = LOSSES.read(trial.classifier.folder)
        if trial.pool:
            pool = COUNTS.read(trial.pool.folder)
    summary = {} if failure else (trial.classifier or trial.result).job.summary()
    machine = {name: summary[name] for name in summary.keys() - {"seconds", "warnings"}}
    done = (stage.job for stage in lineage if stage.job.is_done)
    models = {name: model for stage in lineage for name, model in stage.models.items()}
    titles = {"suite": run.suite.title, "dataset": run.dataset.title, "method": trial.method.title}
    if trial.rebalance:
        titles["rebalance"] = trial.rebalance.title
    spec = TrialSpec(trial.method, trial.backbone, trial.rebalance, trial.pool_settings)
    typed = settings_of_trial(run, spec)
    settings = to_jsonable_python(typed)
    inputs, code = _inputs_digest(trial, plan, typed), _code_digest(lineage)
    folders = plan.folders.get(trial.method)
    names = (run.suite.name, run.dataset.name, run.profile, trial.method.name)
    folds = len(plan.dataset.folds)
    optional = {
        "reused": _reused(lineage),
        "folders": folders,
        "source": run.dataset.source and printable(run.dataset.source),
        "table": table,
        "fold": folds and f"{trial.seed % folds + 1} of {folds}",
    }
    bearing = (*(f"{name}." for name in settings), f"backbones.{trial.backbone}.")
    return Record(
        id=digest(repr((trial.result.key, names, settings, inputs, code, folders, plan.headline))),
        suite=run.suite.name,
        dataset=run.dataset.name,
        profile=run.profile,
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
        titles=titles,
        columns=columns_of(run.suite, run.protocol, run.dataset.groups),
        notes=[*protocol_notes(trial, plan), *second_stage_notes(trial.rebalance, run.config)],
        method_notes=method_notes(trial, run.config, is_point=bool(run.suite.point(settings))),
        classes={
            "name": [category.title for category in train.classes],
            "group": plan.seeds[trial.seed].class_groups,
            "real": train.counts,
            **pool,
            "tested": scores.tested,
            "top1": scores.per_class,
        },
        outcomes=_outcomes(scores, plan.seeds[trial.seed].test, plan.headline),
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
            "changed": [key for key in run.changed if f"{key}.".startswith(bearing)],
            "data": plan.data_digest,
            "split": digest(repr([picture.identity for picture in train.pictures])),
            "pool": trial.pool and trial.pool.key,
            "output": version,
            "outputs": [stage.key for stage in lineage if not stage.spec.is_shard],
            "test_images": len(scores.predictions),
            "selection": "last step",
            **dict(sorted(machine.items())),
            **{name: value for name, value in optional.items() if value},
        },
        cost={"classifier_steps": len(curve), **_cost(trial, sum(pool["synthetic"]))},
    )


def _planned_pool(trial: Trial) -> list[int]:
    """Each class's images in a pool from another tool, which are known before it is copied."""
    shards = [shard.spec for shard in trial.pool.inputs] if trial.pool else []
    labels = [n for shard in shards if isinstance(shard, specs.Adopt) for n in shard.images.labels]
    counts = np.bincount(np.array(labels, int), minlength=len(trial.train.classes))
    if trial.pool and isinstance(trial.pool.spec, specs.Select):
        counts = np.minimum(counts, trial.pool.spec.counts)
    return list(counts.tolist())


def _inputs_digest(trial: Trial, plan: SuitePlan, settings: Mapping[str, Any]) -> str:
    """All that a result depends on but its seed. Trials share a table's cell only if this agrees.

    Every argument of every stage counts, but for those that the seed draws. What those are drawn
    from counts in their place: the data, and the `settings` that the record states.
    """
    stages, class_lists = set(), {}
    for stage in trial.result.lineage():
        drawn = stage.spec.drawn_by_seed
        given = {name: value for name, value in stage.argument_digests.items() if name not in drawn}
        # Seeds may differ in their numbers of shards, so equal stages count once.
        stages.add(repr((stage.kind, given, stage.job.code.plug_ins)))
        # A split keeps all the classes, with the names and meta-classes that prompts use.
        if split := getattr(stage.spec, "train", None):
            class_lists[id(split.classes)] = split.classes
    classes = sorted({digest(repr(listed)) for listed in class_lists.values()})
    # Files and models reach the stages by their content, so their places do not count here.
    rules = describe(dict(sorted(settings.items())), lambda place: None)
    captions = None if trial.method.kind == "mixer" else plan.captions_digest
    data = (plan.data_digest, plan.photos_digest, captions)
    machine = plan.seeds[trial.seed].graph.machine
    return digest(repr((sorted(stages), classes, rules, data, machine.device, machine.precision)))


def _code_digest(lineage: Sequence[Stage]) -> str:
    """That of the present code, also where the user has let an earlier output stand for it."""
    return digest(repr(sorted({stage.job.code.digest for stage in lineage})))


def _cost(trial: Trial, pool_size: int) -> dict[str, Any]:
    """It includes the stages that are shared with other trials, and not the measuring of a pool."""
    lineage = (trial.scores or trial.pool or trial.result).lineage()
    rendered = sum(stage.image_count for stage in lineage if isinstance(stage.spec, specs.Render))
    seconds, fitting = Counter[str](), 0.0
    for stage in (stage for stage in lineage if stage.job.is_done):  # Some may have been pruned.
        summary = stage.job.summary()
        # A point of a sweep takes only a part of what was rendered.
        share = pool_size / rendered if isinstance(stage.spec, specs.Render) else 1
        seconds[stage.kind] += summary["seconds"] * summary["replicas"] * share
        if isinstance(stage.spec, specs.TuneGenerator | specs.Fit):
            fitting += summary["seconds"]
    return {
        "seconds": {kind: round(total, 1) for kind, total in seconds.items()},
        "fitting_minutes": round(fitting / 60, 3),
    }


def _libraries(lineage: Sequence[Stage]) -> dict[str, str]:
    """The versions that made its outputs, which for cached ones may not be those installed."""
    versions: dict[str, dict[str, None]] = {}
    for stage in lineage:
        made = Origin.read(stage.folder).libraries if stage.job.is_done else {}
        for name, version in made.items():
            versions.setdefault(name, {})[version] = None
    return library_versions() | {name: " and ".join(found) for name, found in versions.items()}


def _reused(lineage: Sequence[Stage]) -> dict[str, list[str]]:
    """For each kind of stage that other code made, what has changed in it since."""
    changes: dict[str, set[str]] = {}
    for stage in lineage:
        if stage.earlier and stage.job.is_reused:
            changes.setdefault(stage.kind, set()).update(stage.earlier.changes)
    return {kind: sorted(names) for kind, names in changes.items()}


def _outcomes(scores: Scores, test_set: TestSet, headline: str) -> Outcomes | None:
    if not scores.predictions:
        return None
    labels = np.array(test_set.images.labels)
    by_unit = {"images": 0 * labels, "classes": labels, "groups": np.array(test_set.groups)}
    strata = by_unit[METRICS[headline].averages]
    hits = (labels == scores.predictions)[np.argsort(strata, kind="stable")]
    sizes = np.unique(strata, return_counts=True)[1].tolist()
    return Outcomes(strata=sizes, hits=b64encode(np.packbits(hits).tobytes()).decode())


def settings_of_trial(run: RunSpec, spec: TrialSpec) -> dict[str, Any]:
    """Only the settings that bear on such a trial."""
    config, (method, backbone, rebalancer, pool) = run.config, spec
    reads_names = method.kind != "mixer" or method.name == ZERO_SHOT
    bears = {
        "own_data": run.dataset.source,
        "outside_pools": method.folder,
        "captioner": method.uses_captions,
        "prompts": method.uses_prompts,
        "rebalance_views": rebalancer,
        "meta_class": reads_names,
        "meta_classes": reads_names,
    }
    used = {"longtail", "test_images_per_class", "score_on", *(key for key in bears if bears[key])}
    used |= {table for suite in run.suites for table in suite.recorded_tables}
    used |= {entry.name for entry in (*method.members, rebalancer) if entry}
    if not config.meta_classes:
        used.discard("meta_classes")
    settings = {name: value for name, value in config if name in used}
    settings["protocol"] = run.protocol.name
    if method.needs_clip and backbone in config.backbones:
        settings["clip"] = config.backbones[backbone].clip
    elif not method.learner and backbone in config.backbones:
        settings["classifier"] = config.backbones[backbone]
    if pool:
        settings |= {"pool": pool, "policy": pool.policy}
    if method.uses_generator:
        settings |= config.generation(method)._asdict()
    return settings


@cache
def _commit() -> str | None:
    """None unless this package runs from its own checkout."""
    root = Path(__file__).parents[2]
    if not ((root / ".git").exists() and which("git")):
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    return subprocess.run(command, cwd=root, capture_output=True, text=True).stdout.strip() or None
