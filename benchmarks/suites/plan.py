"""Plans a whole run: every seed's trials, and the digests that tell its data from other data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchmarks.datasets.dataset import Dataset
from benchmarks.datasets.outside_pool import folders_by_seed
from benchmarks.engine.code import code_of, digest
from benchmarks.engine.graph import Graph
from benchmarks.files import printable
from benchmarks.suites.run_spec import RunSpec
from benchmarks.suites.settings import is_lopsided
from benchmarks.suites.trial import SeedPlan, Trial
from methods.entry import Entry


@dataclass(frozen=True)
class SuitePlan:
    run: RunSpec
    """With the settings that follow from the data filled in."""
    dataset: Dataset
    seeds: Mapping[int, SeedPlan]
    trials: Sequence[Trial]
    headline: str
    data_digest: str
    """Covers the dataset and a plug-in protocol's code. It is the same for all seeds."""
    photos_digest: str
    """Covers a published dataset's training photos, as far as every seed reads them."""
    captions_digest: str
    folders: Mapping[Entry, dict[str, Any]]
    """For each pool from another tool, its place and the digests of its seeds' folders."""


def plan_suite(run: RunSpec, dataset: Dataset, graph: Graph) -> SuitePlan:
    """Adds the run's stages to `graph`. Nothing is run."""
    run = replace(run, config=run.protocol.completed(run.config, dataset.train))
    config = run.config
    if config.pool.policy == "matched":  # Only the largest pool is rendered.
        pools = [config.pool, *(spec.pool for spec in run.grid() if spec.pool)]
        config = config.changed(pool=max(pools, key=lambda pool: pool.multiplier))
    seeds = {seed: SeedPlan(graph, config, dataset, run.protocol, seed) for seed in run.seeds}
    trials, config = run.suite.trials(run, list(seeds.values()))
    first = seeds[run.seeds[0]]
    headline = run.suite.headline_for(run.protocol, first.test)
    is_uneven = run.dataset.source and any(
        is_lopsided(s.counts) for s in (dataset.train, dataset.test)
    )
    if headline == "top1" and (is_uneven or config.score_on != "test"):
        headline = "balanced"
    return SuitePlan(
        run=replace(run, config=config),
        dataset=dataset,
        seeds=seeds,
        trials=trials,
        headline=headline,
        data_digest=_data_digest(first),
        photos_digest=_photos_digest(first),
        captions_digest=digest(repr(dataset.train.captions)),
        folders={m: _folder_digests(m.folder, graph) for m in run.methods if m.folder},
    )


def _data_digest(plan: SeedPlan) -> str:
    dataset = plan.dataset
    test = dataset.test if dataset.folds else plan.test.images
    seen = [picture.identity for picture in dataset.train.pictures]
    # The images that are scored on count only if they are the same for every seed.
    if plan.config.score_on == "test" or (plan.validation and dataset.validation):
        seen += [*(picture.identity for picture in test.pictures), repr(test.labels)]
    if plan.protocol.source:
        seen.append(code_of(plan.protocol.source).plug_ins)
    return digest(repr((seen, dataset.train.labels)))


def _photos_digest(plan: SeedPlan) -> str:
    """To read a million photos for a split of a few would take hours, so each class gives one."""
    whole, photos = plan.dataset.train, plan.train
    if len(photos) < len(whole) or plan.dataset.folds:
        firsts = whole.subset([members[0] for members in whole.present])
        photos, _ = plan.graph.photos.survey(firsts)
    return digest(repr([picture.identity for picture in photos.pictures]))


def _folder_digests(template: Path, graph: Graph) -> dict[str, Any]:
    digests = {seed: graph.contents.of(path) for seed, path in folders_by_seed(template).items()}
    return {"place": printable(template), "digests": digests}
