"""`augment`: a set of new images for a folder of one's own photos."""

import itertools
from dataclasses import replace
from pathlib import Path

from rich.console import Console

from benchmarks.commands.preflight import Preflight
from benchmarks.commands.setup import Setup
from benchmarks.config.settings import Config
from benchmarks.datasets.custom.captions import METADATA
from benchmarks.datasets.custom.folder import SHEET
from benchmarks.execution.run import execute
from benchmarks.graph.goal import Goal
from benchmarks.graph.models import MINIATURES
from benchmarks.own.export import export_pool
from benchmarks.own.saved import Fitted
from benchmarks.report.sheet import PAIRS, draw_sheet, first_images, spread_by_size
from benchmarks.report.summary import class_sizes, generation_notes, pool_size
from benchmarks.suites.pools import PoolPlan
from methods.data.images import ImageSet
from methods.data.pools import read_pool
from methods.entry import Entry
from methods.text.prompt_file import read_prompts

PREVIEW_TRAINING = 0.2
PREVIEW_CLASSES, PREVIEW_PHOTOS = 6, 16


class AugmentRun:
    def __init__(
        self, setup: Setup, cache: Path, preview: bool, dry_run: bool, console: Console
    ) -> None:
        source, self.console = setup.dataset.source, console
        self.preview, self.dry_run = preview, dry_run
        # What the manifest's sources are relative to.
        self.photos = source if isinstance(source, Path) else cache.resolve()
        self.photos = self.photos if self.photos.is_dir() else self.photos.parent
        (self.method,), (seed,), config = setup.methods, setup.seeds, setup.config
        dataset, graph = setup.open(Path(), cache, dry_run=dry_run, only_train=True)
        if preview:
            # A class that the file lacks should show now, and not in the full run.
            if config.prompts.file:
                read_prompts(config.prompts.file, dataset.train.classes)
            dataset = replace(dataset, train=_sample(dataset.train))
            config = _shortened(config, self.method)
        self.plan = PoolPlan(graph, config, dataset, dataset.train, seed)
        self.pool = self.plan.pool(self.method)
        self.goal = Goal(others=[self.pool, self.plan.fitted(self.method)])
        self.preflight = Preflight(setup, graph, self.goal, console)
        self.title = f"{self.method.title} on {setup.dataset.title}, profile {setup.profile}"
        if preview:
            self.title += f": a preview after {PREVIEW_TRAINING:.0%} of the training"

    def carry_out(self, out: Path, model: Path | None) -> bool:
        """Show the plan, and then run it or estimate it. Whether nothing failed."""
        self._show_plan()
        if self.dry_run:
            self.preflight.show_estimate()
            return True
        self.preflight.get_ready()
        if execute(self.goal, self.plan.graph, self.console):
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
        self.console.print(f"Plan: {self.title}", style="bold")
        metas = ", ".join(list(dict.fromkeys(category.meta for category in train.classes))[:5])
        for line in (
            f"Photos: {len(train):,} in {class_sizes(train.counts)}. Meta-class: {metas}.",
            f"To make: {pool_size(train.counts, config.pool_for(self.method))}.",
            *(
                f"{self.method.title}: {note}"
                for note in generation_notes(self.method, train, config)
            ),
            f"Work: {len(self.preflight.stages)} stages to run, {self.plan.graph.machine}.",
        ):
            self.console.print(f"  {line}")
        if (
            self.method.uses_generator
            and config.generation(self.method).generator.model in MINIATURES
        ):
            self.console.print(
                "  This small stand-in's images have lowered accuracy on real photos. For images "
                "to train on, use --profile gpu.",
                style="yellow",
            )
        self.console.print()

    def _write_images(self, out: Path) -> None:
        pool = read_pool(self.pool.job.folder)
        export_pool(self.title, self.plan.train, pool, self.photos, out)
        kept = sum(image.kept for image in pool)
        self.console.print(f"Images:   {out} ({kept:,} kept of {len(pool):,})")
        self.console.print(f"Manifest: {out / METADATA}\nSheet:    {out / SHEET}")

    def _write_preview(self, out: Path) -> None:
        """Beside `out`, which stays free for the full run."""
        names = (f"{out.name}-preview-{number}.png" for number in itertools.count(1))
        path = next(path for path in map(out.with_name, names) if not path.exists())
        shown = first_images(self.plan.train, read_pool(self.pool.job.folder))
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
