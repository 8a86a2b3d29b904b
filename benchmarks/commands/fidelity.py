"""`fidelity`: do a synthesizer's aviary images keep the source's species and obey the prompt?"""

from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.commands.preflight import Preflight
from benchmarks.commands.setup import Setup
from benchmarks.datasets.aviary import draw_split
from benchmarks.execution.run import execute
from benchmarks.graph.goal import Goal
from benchmarks.graph.models import SHIPPED
from benchmarks.graph.stages import Stage
from benchmarks.report.table import cell
from benchmarks.stages.outputs import MEASURED
from benchmarks.suites.plan import SeedPlan
from methods.text.settings import PromptSettings

STAGES = "benchmarks.stages.judging"
IMAGES_PER_SPECIES = 20


def measure_fidelity(setup: Setup, cache: Path, console: Console) -> bool:
    dataset, graph = setup.open(Path(), cache)
    judge = graph.models.in_folder(SHIPPED / "aviary-judge")
    # Every species counts the same, and no prompt names one. The fits are those of `run`.
    pool = setup.config.pool.changed(
        multiplier=0, floor=IMAGES_PER_SPECIES, meta_class_rate=1.0, policy="matched"
    )
    config = setup.config.changed(pool=pool, prompts=PromptSettings())
    rows: dict[str, list[Stage]] = {}
    for plan in (SeedPlan(graph, config, dataset, seed) for seed in setup.seeds):
        for method in setup.methods:
            for shuffled in (False, True):
                title = method.title + ", shuffled sources" * shuffled
                requests = plan.requests(method, shuffle_sources=shuffled)
                inputs = {
                    "shards": plan.shards(method, requests),
                    "requests": requests,
                    "train": plan.train,
                }
                stage = graph.add(f"{STAGES}:judge_pool", title, 0.1, judge=judge, **inputs)
                rows.setdefault(title, []).append(stage)
    for plan in (SeedPlan(graph, setup.config, dataset, seed) for seed in setup.seeds):
        for method in setup.methods:
            title = f"{method.title}, the long tail's filtered pool"
            stage = graph.add(
                f"{STAGES}:judge_kept", title, 0.1, judge=judge, pool=plan.pool(method)
            )
            rows.setdefault(title, []).append(stage)
    drawn = {"birds": draw_split("judge", 50), "generator": config.generator}
    rows["Drawn birds after the VAE"] = [
        graph.add(f"{STAGES}:judge_reconstructions", "Judge", 0.2, judge=judge, **drawn)
    ]
    goal = Goal(others=[stage for row in rows.values() for stage in row])
    Preflight(setup, graph, goal, console).get_ready()
    if execute(goal, graph, console):
        return False

    table = Table("Images", "Habitat", "Species", "All traits", box=box.SIMPLE_HEAD, pad_edge=False)
    for title, row in rows.items():
        verdicts = [MEASURED.read(stage.job.folder) for stage in row]
        cells = []
        for name in ("habitat", "species", "traits"):
            # A text says why there is no share, as for prompts that name no habitat.
            shares = [None if isinstance(own[name], str) else float(own[name]) for own in verdicts]
            cells.append(cell(shares).text)
        table.add_row(title, *cells)
    console.print(f"Share (%) that the judge finds right, profile {setup.profile}", style="bold")
    console.print(table, soft_wrap=False)
    console.print(
        f"Mean ± standard deviation over seeds {', '.join(map(str, setup.seeds))}. "
        f"A method's first two rows have {IMAGES_PER_SPECIES} unfiltered images a species, asked "
        'for as "bird". '
        f"Chance is {100 / len(dataset.scenes):.1f} for the habitat and "
        f"{100 / len(dataset.train.classes):.1f} for the species.",
        style="dim",
    )
    return True
