"""Makes a set of new images for a folder of the user's photos."""

import itertools
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rich.console import Console

from benchmarks.api.pool_export import export_pool
from benchmarks.api.preflight import Preflight, show_plan
from benchmarks.api.saved import Fitted
from benchmarks.datasets.catalogue import user_dataset
from benchmarks.datasets.custom.captions import METADATA
from benchmarks.datasets.custom.tree import SHEET
from benchmarks.engine.execute import execute
from benchmarks.engine.graph import Targets
from benchmarks.engine.machine import has_gpu
from benchmarks.engine.models import MINIATURES
from benchmarks.reporting.notes import class_names, class_sizes, generation_notes, pool_size
from benchmarks.reporting.sheet import PAIRS, draw_sheet, first_images, spread_by_size
from benchmarks.suites.config import Assignment
from benchmarks.suites.pools import PoolPlan
from benchmarks.suites.run_spec import Execution, RunSpec
from benchmarks.suites.settings import Config
from methods.data.images import ImageSet
from methods.data.pools import read_pool
from methods.entry import Entry
from methods.errors import InputError
from methods.text.prompt_file import read_prompts

PREVIEW_TRAINING = 0.2
PREVIEW_CLASSES, PREVIEW_PHOTOS = 6, 16


def run_for_photos(
    photos: str,
    method: str,
    profile: str | None,
    seed: int,
    file: Path | None,
    assignments: Sequence[Assignment],
    execution: Execution,
) -> RunSpec:
    """Specifies one synthesizer on the user's data."""
    run = RunSpec.check(
        methods=[method],
        dataset=user_dataset(photos),
        profile=profile,
        seeds=[seed],
        file=file,
        assignments=assignments,
        execution=execution,
    )
    run.only_synthesizers()
    (entry,), photos = run.methods, shlex.quote(photos)
    if not profile and _uses_stand_in(entry, run.config):
        augment = f"python -m benchmarks augment {photos} --out NEW"
        raise InputError(
            "There is no GPU here, and the small stand-in generator that runs without one "
            "makes images that lower accuracy on photos. These work:\n"
            f"  On a machine with a GPU: {augment} --method {entry.name}\n"
            "  To see what helps without a generator: python -m benchmarks run --suite "
            f"longtail --dataset {photos} --methods copies,mixup --rebalance crt\n"
            f"  To try the steps all the same: {augment} --profile cpu\n"
            'In Python, the last is profile="cpu".'
        )
    if not (run.config.workers or execution.cluster or has_gpu()):
        # Its trainings come one after another, so each may as well have every core.
        run = replace(run, execution=replace(execution, one_at_a_time=True))
    return run


def _uses_stand_in(method: Entry, config: Config) -> bool:
    return method.uses_generator and config.generation(method).generator.model in MINIATURES


class AugmentRun:
    def __init__(self, run: RunSpec, cache: Path, preview: bool, console: Console) -> None:
        source, self.console = run.dataset.source, console
        self.preview, self.run = preview, run
        # What the manifest's sources are relative to.
        self.photos = source if isinstance(source, Path) else cache.resolve()
        self.photos = self.photos if self.photos.is_dir() else self.photos.parent
        (self.method,), (seed,), config = run.methods, run.seeds, run.config
        dataset, graph = run.open(Path(), cache, only_train=True)
        if preview:
            # A class that the file lacks should show now, and not in the full run.
            if config.prompts.file:
                read_prompts(config.prompts.file, dataset.train.classes)
            dataset = replace(dataset, train=_sample(dataset.train))
            config = _shortened(config, self.method)
        self.plan = PoolPlan(graph, config, dataset, dataset.train, seed)
        self.pool = self.plan.pool(self.method)
        self.targets = Targets([self.pool, self.plan.fitted(self.method)], read=[self.pool])
        self.preflight = Preflight(run, graph, self.targets, console)
        self.title = f"{self.method.title} on {run.dataset.title}, profile {run.profile}"
        if preview:
            self.title += f": a preview after {PREVIEW_TRAINING:.0%} of the training"

    def carry_out(self, out: Path, model: Path | None) -> bool:
        """Shows the plan, and then runs it or estimates it. Returns whether nothing failed."""
        self._show_plan()
        if self.run.execution.dry_run:
            self.preflight.show_estimate()
            return True
        if self.run.execution.download_only:
            self.preflight.download()
            return True
        self.preflight.get_ready()
        if execute(self.targets, self.plan.graph, self.console):
            return False
        if self.preview:
            self._write_preview(out)
        else:
            self._write_images(out)
        if model:
            Fitted.of(self.plan, self.method).save(model)
            self.console.print(f"Model:    {model}")
        return True

    def _show_plan(self) -> None:
        train, config = self.plan.train, self.plan.config
        metas = ", ".join(list(dict.fromkeys(category.meta for category in train.classes))[:5])
        lines = [
            f"Photos: {len(train):,} in {class_sizes(train.counts)}. Meta-class: {metas}.",
            class_names(train),
            *self.run.difference_notes(),
            *self.plan.dataset.notes,
            f"To make: {pool_size(train.counts, config.pool_for(self.method))}.",
            *(f"{self.method.title}: {n}" for n in generation_notes(self.method, train, config)),
            f"Work: {len(self.preflight.stages)} stages to run, {self.preflight.machine}.",
        ]
        if _uses_stand_in(self.method, config):
            lines.append(
                "This small stand-in's images have lowered accuracy on real photos. For images "
                "to train on, use --profile gpu."
            )
        show_plan(self.console, self.title, lines)

    def _write_images(self, out: Path) -> None:
        pool = read_pool(self.pool.folder)
        export_pool(self.title, self.plan.train, pool, self.photos, out)
        kept = sum(image.kept for image in pool)
        self.console.print(f"Images:   {out} ({kept:,} kept of {len(pool):,})")
        self.console.print(f"Manifest: {out / METADATA}\nSheet:    {out / SHEET}")

    def _write_preview(self, out: Path) -> None:
        """The sheet goes beside `out`, which stays free for the full run."""
        names = (f"{out.name}-preview-{number}.png" for number in itertools.count(1))
        path = next(path for path in map(out.with_name, names) if not path.exists())
        shown = first_images(self.plan.train, read_pool(self.pool.folder))
        draw_sheet(self.title, self.plan.train, shown, path)
        self.console.print(f"Preview: {path}\nWithout --preview, the full run fills {out}")


def _sample(train: ImageSet) -> ImageSet:
    """A few classes from the largest to the smallest, and a few photos of each."""
    labels = spread_by_size(range(len(train.classes)), train.counts, PREVIEW_CLASSES)
    part = train.subset([i for label in labels for i in train.members[label][:PREVIEW_PHOTOS]])
    classes = tuple(train.classes[label] for label in labels)
    return replace(part, labels=tuple(map(labels.index, part.labels)), classes=classes)


def _shortened(config: Config, method: Entry) -> Config:
    return config.changed(
        pool=config.pool.changed(multiplier=0, floor=PAIRS, policy="matched"),
        tuning=config.tuning and config.tuning.shortened(PREVIEW_TRAINING),
        **{method.name: config.synthesizer(method).shortened(PREVIEW_TRAINING)},
    )
