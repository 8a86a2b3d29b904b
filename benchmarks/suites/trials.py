"""All the trials of a run: its seeds, backbones, methods and points."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from benchmarks.commands.setup import Setup
from benchmarks.datasets.dataset import Dataset, Exam
from benchmarks.datasets.outside_pool import folders_by_seed
from benchmarks.files import printable
from benchmarks.graph.code import digest
from benchmarks.graph.machine import Machine
from benchmarks.graph.stages import Graph
from benchmarks.suites.plan import SeedPlan, Trial, exam_for
from benchmarks.suites.quality import QualityPlan, unavailable
from benchmarks.suites.settings import PoolSettings
from benchmarks.suites.splits import completed, is_lopsided
from benchmarks.suites.sweep import sweep_points
from methods.data.images import ImageSet
from methods.entry import Entry


@dataclass(frozen=True)
class SuitePlan:
    setup: Setup
    """With the settings that follow from the data filled in."""
    dataset: Dataset
    trials: Sequence[Trial]
    exams: dict[int, Exam]
    """By seed."""
    headline: str
    data: str
    """A digest of the dataset, the same for all seeds."""
    machine: Machine
    photos: str
    """A digest of a published dataset's training photos, as far as every seed reads them."""
    captions: str
    """A digest of all its captions."""
    folders: Mapping[Entry, dict[str, Any]]
    """For each pool from another tool, its place and the digests of its seeds' folders."""
    validation: str | None = None
    """Where its validation images come from, if it is scored on such."""


def plan_suite(setup: Setup, dataset: Dataset, graph: Graph, dry_run: bool = False) -> SuitePlan:
    protocol = setup.protocol
    config = setup.config.changed(
        longtail=completed(setup.config.longtail, dataset.train, protocol)
    )
    rendered, points = config, list[PoolSettings | None]([None])
    if setup.suite.name == "sweep":  # one pool, of which each point takes a part
        points = [*(sizes := sweep_points(config.pool, config.sweep))]
        rendered = config.changed(pool=max([config.pool, *sizes], key=lambda p: p.multiplier))
    plans = {seed: SeedPlan(graph, rendered, dataset, seed, protocol) for seed in setup.seeds}
    seen = [picture.identity for picture in dataset.train.pictures]
    first = plans[setup.seeds[0]]
    if config.score_on != "test":
        exams = {seed: plan.held_out() for seed, plan in plans.items()}
        if first.validation and dataset.validation:  # All seeds have the same images.
            seen += _content(exams[first.seed])
    else:
        exams = dict.fromkeys(plans, exam := exam_for(dataset, protocol, config, graph))
        seen += _content(exam)
    if setup.suite.name == "quality":
        trials = [plan.bare(m, exams[seed]) for seed, plan in plans.items() for m in setup.methods]
    else:
        trials = [
            trial
            for seed, plan in plans.items()
            for backbone in setup.backbones
            for method in setup.methods
            if method.kind != "learner" or backbone == setup.backbones[0]  # it brings its own
            for point in (points if method.kind == "synthesizer" else [None])
            for trial in plan.trials(method, backbone, setup.rebalancers, exams[seed], point)
        ]
    if setup.suite.measures_pools:
        sizes_of_pools = (
            plans[trial.seed].pool_size(trial.method) for trial in trials if trial.pool
        )
        images = min([config.quality.images, *sizes_of_pools])
        config = config.changed(quality=config.quality.changed(images=images))
        reasons, is_aviary = (
            unavailable(config.quality, not dry_run),
            setup.dataset.name == "aviary",
        )
        measures = {s: QualityPlan(plan, exams[s], reasons, is_aviary) for s, plan in plans.items()}
        trials = [measures[trial.seed].measured(trial, images) for trial in trials]
    headline = "gen_top1" if setup.suite.name == "quality" else protocol.headline
    own_is_lopsided = setup.dataset.source and any(
        is_lopsided(s.counts) for s in (dataset.train, dataset.test)
    )
    if headline == "group_mean" and not exams[first.seed].groups:
        headline = "top1"  # These validation images have no moved backgrounds.
    if headline == "top1" and (own_is_lopsided or config.score_on != "test"):
        headline = "balanced"
    data = digest(repr((seen, dataset.train.labels)))
    setup = replace(setup, config=config)
    return SuitePlan(
        setup=setup,
        dataset=dataset,
        trials=trials,
        exams=exams,
        headline=headline,
        data=data,
        machine=graph.machine,
        photos=_photos_digest(dataset.train, trials[0].train, graph),
        captions=digest(repr(dataset.train.captions)),
        folders={own: _folder_digests(own, graph) for own in setup.methods if own.folder},
        validation=first.validation.source if first.validation else None,
    )


def _content(exam: Exam) -> list[str]:
    return [*(picture.identity for picture in exam.images.pictures), repr(exam.images.labels)]


def _photos_digest(whole: ImageSet, split: ImageSet, graph: Graph) -> str:
    """To read a million photos for a split of a few would take hours, so each class gives one."""
    if len(split) < len(whole):
        split, _ = graph.photos.survey(whole.subset([own[0] for own in whole.present]))
    return digest(repr([picture.identity for picture in split.pictures]))


def _folder_digests(method: Entry, graph: Graph) -> dict[str, Any]:
    assert method.folder
    digests = {seed: graph.contents.of(own) for seed, own in folders_by_seed(method.folder).items()}
    return {"place": printable(method.folder), "digests": digests}
