"""What the runs behind one of the paper's tables take: their data, models and work."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python
from rich.filesize import decimal

from benchmarks.reporting.paper_layouts import PaperLayout
from benchmarks.reporting.rates import Rates, Work, image_bytes, work_of
from benchmarks.reporting.recording import settings_of_trial
from benchmarks.reporting.table import Cell, Table
from benchmarks.stages import specs
from benchmarks.suites.config import profiles
from benchmarks.suites.run_spec import RunSpec
from benchmarks.suites.settings import Config
from benchmarks.suites.suite import Protocol
from benchmarks.suites.tree import models_in
from benchmarks.suites.trial import TrialSpec
from methods.data.images import Category, ImageFile, ImageSet
from methods.entry import Entry
from methods.errors import few
from methods.settings import Settings

COST_COLUMNS = ("Worker-hours", "Disk")
USUAL_SIDE = 256
"""For images that neither a generator nor `stored_size` gives a size."""


class Needs(NamedTuple):
    """What one method takes for one seed. The first four are the outline's columns."""

    trials: int
    generator_steps: int
    images: int
    classifier_steps: int
    image_bytes: int
    work: list[Work]


def outline(
    layout: PaperLayout,
    runs: Sequence[RunSpec],
    root: Path,
    notes: Sequence[str],
    rates: Rates | None = None,
) -> Table:
    """It goes by the datasets' published sizes, so that it needs neither data nor models."""
    rows, unmeasured = [], list[str]()
    for run in runs:
        for method in run.methods:
            cells, seeds = [Cell("?")] * 4, len(run.seeds)
            if needs := needs_of(run, method):
                cells = [Cell(f"{each * seeds:,}", each * seeds) for each in needs[:4]]
            if rates:
                costs, missing = cost_cells([needs], rates, seeds)
                cells, unmeasured = [*cells, *costs], [*unmeasured, *missing]
            rows.append(((run.dataset.title, run.suite.name, method.title), cells))
    first = runs[0]
    lists = {
        "Seeds": list(map(str, first.seeds)),
        "Backbones": first.backbones,
        "Second stages": [entry.title for entry in first.rebalancers],
    }
    lines = [
        " ".join(f"{name}: {', '.join(items)}." for name, items in lists.items() if items),
        *notes,
        *dict.fromkeys(note for run in runs for note in run.difference_notes()),
        cost_note(rates, unmeasured) if rates else "After `doctor`, this has hours and disk too.",
        "Work is for all seeds and backbones, and counts shared stages for each method. For data "
        "that is long-tailed already, the images to make are a lower bound.",
        *dict.fromkeys(line for run in runs for line in _data(run, root)),
        *dict.fromkeys(f"Model: {model}" for run in runs for model in _models(run)),
    ]
    columns: tuple[str, ...] = ("Trials", "Generator steps", "Images to make", "Classifier steps")
    columns += COST_COLUMNS if rates else ()
    title = f"{layout.title}, profile {first.profile}: {profiles()[first.profile]['summary']}"
    return Table(title, ("Dataset", "Suite", "Method"), columns, rows, lines)


def cost_cells(
    needs: Sequence[Needs | None], rates: Rates, seeds: int
) -> tuple[list[Cell], list[str]]:
    """The cells of `COST_COLUMNS`, and the models that have no rate."""
    if len(known := [one for one in needs if one]) < len(needs):
        return [Cell("?")] * len(COST_COLUMNS), []
    total = rates.total(item for one in known for item in one.work)
    hours = seeds * total.seconds / 3600
    disk = seeds * (total.stored_bytes + sum(one.image_bytes for one in known))
    text = ("over " if total.unmeasured else "") + f"{hours:,.{1 if hours >= 1 else 3}f}"
    return [Cell(text, hours), Cell(decimal(disk), disk)], total.unmeasured


def cost_note(rates: Rates, unmeasured: Sequence[str]) -> str:
    note = (
        f"Hours are of one worker, at the rates that `doctor` measured on {rates.machine}. They "
        "leave out testing, measuring pools and loading models, and any gain from compiling."
    )
    return (
        f"{note} No rate, so not counted: {few(dict.fromkeys(unmeasured))}." if unmeasured else note
    )


@lru_cache(maxsize=32)
def _blank_split(
    protocol: Protocol[Any], settings: Settings, images: int, classes: int
) -> ImageSet:
    """The protocol's split of an evenly filled dataset."""
    labels = tuple(index % classes for index in range(images))
    blank = ImageSet(
        (ImageFile(Path(), ""),) * images, labels, ("",) * images, (Category("", ""),) * classes
    )
    return protocol.split(blank, settings, seed=0)


def needs_of(run: RunSpec, method: Entry) -> Needs | None:
    """None if the dataset's size is not published."""
    if not run.dataset.sizes:
        return None
    config, protocol = run.config, run.protocol
    train = _blank_split(protocol, protocol.settings(config), *run.dataset.sizes)
    work, made, side = list[Work](), 0, config.pool.stored_size or USUAL_SIDE
    if method.renders:
        pools = run.suite.pool_variants(config, method)
        made = max(sum(pool.counts(train.counts)) for pool in pools)
        work = list(_generating(config, method, train, made))
    if method.uses_generator:
        size = config.generation(method).generator.size
        side = min(size, config.pool.stored_size or size)
    fitting, steps = sum(item.cost.steps for item in work), 0
    trials = [spec for spec in run.grid() if spec.method == method]
    for trial in (trial for trial in trials if not trial.rebalancer):
        steps += protocol.training_steps(config, trial, len(train))
        work += map(Work, protocol.training_costs(config, trial, train, made))
    return Needs(max(1, len(trials)), fitting, made, steps, made * image_bytes(side), work)


def _generating(config: Config, method: Entry, train: ImageSet, made: int) -> Iterator[Work]:
    (generator, tuning, sampling), settings = config.generation(method), config.synthesizer(method)
    for cost in settings.fitting_uses(train.counts, generator):
        yield Work(cost, method.fitted_by or method.target)
    if method.uses_generator:
        if tuning:
            yield Work(tuning.compute_cost(generator, len(train)))
        for cost in settings.rendering_uses(generator, sampling):
            yield Work(
                replace(cost, passes=cost.passes * made), method.target, bool(sampling.decoder)
            )
    if method.uses_captions and config.captioner:
        yield from work_of(specs.Caption(images=train, model=config.captioner))
    if method.uses_prompts and (writer := config.prompts.writer):
        wanted = config.prompts.wanted(config.pool.counts(train.counts))
        yield from work_of(specs.WritePrompts(classes=train.classes, wanted=wanted, writer=writer))


def _data(run: RunSpec, root: Path) -> Iterator[str]:
    for layout in run.dataset.layouts:
        if found := layout.found_under(root):
            yield f"Data: {found}, found"
        else:
            yield f"Data: {root / layout.folders[0]}, not found; from {layout.source}"


def _models(run: RunSpec) -> Iterator[str]:
    for method, backbone in product(run.methods, run.backbones or [""]):
        settings = to_jsonable_python(settings_of_trial(run, TrialSpec(method, backbone)))
        yield from models_in(settings).values()
        if settings.get("quality", {}).get("dreamsim"):
            yield "DreamSim's ensemble, from GitHub"
