"""What the runs behind one of the paper's tables take: their data, models and work."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.commands.setup import Setup
from benchmarks.config.load import profiles
from benchmarks.config.tree import models_in
from benchmarks.paper.layouts import Layout
from benchmarks.report.table import Cell, Table
from benchmarks.suites.splits import tail_counts
from benchmarks.suites.sweep import sweep_points
from methods.entry import Entry
from methods.settings import Recipe


def outline(layout: Layout, setups: Sequence[Setup], root: Path, notes: Sequence[str]) -> Table:
    """From the published sizes, so that it needs neither the data nor the models."""
    rows = []
    for setup in setups:
        for method in setup.methods:
            work = _work(setup, method) if setup.dataset.sizes else [None] * 4
            cells = [Cell("?" if count is None else f"{count:,}", count) for count in work]
            rows.append(((setup.dataset.title, setup.suite.name, method.title), cells))
    first = setups[0]
    second = ", ".join(entry.title for entry in first.rebalancers)
    lines = [
        f"Seeds: {', '.join(map(str, first.seeds))}."
        + f" Backbones: {', '.join(first.backbones)}." * bool(first.backbones)
        + f" Second stages: {second}." * bool(second),
        *notes,
        "Work is for all seeds and backbones, and counts shared stages for each method. For data "
        "that is long-tailed already, the images to make are a lower bound.",
        *dict.fromkeys(line for setup in setups for line in _data(setup, root)),
        *dict.fromkeys(f"Model: {model}" for setup in setups for model in _models(setup)),
    ]
    columns = ("Trials", "Generator steps", "Images to make", "Classifier steps")
    title = f"{layout.title}, profile {first.profile}: {profiles()[first.profile]['summary']}"
    return Table(title, ("Dataset", "Suite", "Method"), columns, rows, lines)


def _work(setup: Setup, method: Entry) -> list[int | None]:
    assert setup.dataset.sizes
    config, (images, classes), suite = setup.config, setup.dataset.sizes, setup.suite.name
    counts = [images // classes + (label < images % classes) for label in range(classes)]
    if setup.protocol.few_shot:
        counts = [min(count, config.fewshot.shots) for count in counts]
    elif setup.protocol.name == "longtail" and config.longtail.imbalance:
        counts = tail_counts(images, classes, config.longtail.imbalance)
    fitting = made = 0
    points = 1
    if method.kind == "synthesizer":
        pools = (
            sweep_points(config.pool, config.sweep)
            if suite == "sweep"
            else [config.pool_for(method)]
        )
        tuning, points = config.generation(method).tuning, len(pools)
        made = max(sum(pool.counts(counts)) for pool in pools) * method.renders
        fitting = config.synthesizer(method).fitting_steps(counts)
        fitting += tuning.steps_for(sum(counts)) if tuning and method.uses_generator else 0
    recipes: list[Recipe] = [
        config.backbones[name].training for name in setup.backbones if name in config.backbones
    ]
    if suite == "vlm":
        recipes = [config.vlm.training] * (method.name != "zero-shot")
    steps = sum(recipe.steps_for(sum(counts)) for recipe in recipes) * points
    trials = max(1, len(setup.backbones)) * points * (1 + len(setup.rebalancers))
    return [count * len(setup.seeds) for count in (trials, fitting, made, steps)]


def _data(setup: Setup, root: Path) -> Iterator[str]:
    for layout in setup.dataset.layouts:
        found = [place for place in layout.places(root) if not layout.lacking(place)]
        where = (
            f"{found[0]}, found"
            if found
            else f"{root / layout.folders[0]}, not found; from {layout.source}"
        )
        yield f"Data: {where}"


def _models(setup: Setup) -> Iterator[str]:
    config = setup.config
    parts = {
        name: config.backbones[name].encoder for name in setup.backbones if name in config.backbones
    }
    yield from (encoder.model for encoder in parts.values())
    used = {method.name for method in setup.methods}
    needs = {"vlm": setup.suite.name == "vlm", "quality": setup.suite.measures_pools}
    needs |= {
        "captioner": any(m.uses_captions for m in setup.methods),
        "prompts": any(m.uses_prompts for m in setup.methods),
    }
    yield from (config.generation(m).generator.model for m in setup.methods if m.uses_generator)
    yield from models_in(
        config.model_dump(include=used | {k for k, v in needs.items() if v})
    ).values()
    if setup.suite.measures_pools and config.quality.dreamsim:
        yield "DreamSim's ensemble, from GitHub"
