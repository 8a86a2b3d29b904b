"""What the runs behind one of the paper's tables take: their data, models and work."""

from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from pydantic_core import to_jsonable_python

from benchmarks.reporting.paper_layouts import PaperLayout
from benchmarks.reporting.recording import settings_of_trial
from benchmarks.reporting.table import Cell, Table
from benchmarks.suites.config import profiles
from benchmarks.suites.run_spec import RunSpec
from benchmarks.suites.tree import models_in
from benchmarks.suites.trial import TrialSpec
from methods.data.images import Category, ImageFile, ImageSet
from methods.entry import Entry


def outline(
    layout: PaperLayout, runs: Sequence[RunSpec], root: Path, notes: Sequence[str]
) -> Table:
    """It goes by the datasets' published sizes, so that it needs neither data nor models."""
    rows = []
    for run in runs:
        counts = _class_sizes(run)
        for method in run.methods:
            cells = [Cell("?")] * 4
            if counts:
                totals = (each * len(run.seeds) for each in _work(run, method, counts))
                cells = [Cell(f"{total:,}", total) for total in totals]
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
        "Work is for all seeds and backbones, and counts shared stages for each method. For data "
        "that is long-tailed already, the images to make are a lower bound.",
        *dict.fromkeys(line for run in runs for line in _data(run, root)),
        *dict.fromkeys(f"Model: {model}" for run in runs for model in _models(run)),
    ]
    columns = ("Trials", "Generator steps", "Images to make", "Classifier steps")
    title = f"{layout.title}, profile {first.profile}: {profiles()[first.profile]['summary']}"
    return Table(title, ("Dataset", "Suite", "Method"), columns, rows, lines)


def _class_sizes(run: RunSpec) -> list[int]:
    """Those of the protocol's split of an evenly filled dataset. Empty if no size is published."""
    if not run.dataset.sizes:
        return []
    images, classes = run.dataset.sizes
    labels = tuple(index % classes for index in range(images))
    blank = ImageSet(
        (ImageFile(Path(), ""),) * images, labels, ("",) * images, (Category("", ""),) * classes
    )
    return run.protocol.split(blank, run.protocol.settings(run.config), seed=0).counts


def _work(run: RunSpec, method: Entry, counts: Sequence[int]) -> tuple[int, int, int, int]:
    """One seed's trials, generator steps, images to make and classifier steps."""
    config, images, fitting, made = run.config, sum(counts), 0, 0
    if method.renders:
        generator, tuning, _ = config.generation(method)
        costs = config.synthesizer(method).fitting_uses(counts, generator)
        if tuning and method.uses_generator:
            costs = [*costs, tuning.compute_cost(generator, images)]
        fitting = sum(cost.steps for cost in costs)
        made = max(sum(pool.counts(counts)) for pool in run.suite.pool_variants(config, method))
    trials = [spec for spec in run.grid() if spec.method == method]
    steps = sum(run.protocol.training_steps(config, t, images) for t in trials if not t.rebalancer)
    return max(1, len(trials)), fitting, made, steps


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
