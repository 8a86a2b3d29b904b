"""`fidelity`: do a synthesizer's aviary images keep the source's species and obey the prompt?"""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

from benchmarks.api.folders import writable
from benchmarks.api.preflight import Preflight
from benchmarks.cli import options
from benchmarks.cli.options import console, exit_unless, parse_seeds
from benchmarks.datasets.aviary import AVIARY, draw_split
from benchmarks.datasets.dataset import Dataset
from benchmarks.engine.execute import execute
from benchmarks.engine.graph import Graph, Stage, Targets
from benchmarks.engine.reuse import Choices
from benchmarks.engine.spec import StageSpec
from benchmarks.reporting.formats import terminal
from benchmarks.reporting.table import Cell, Table, cell
from benchmarks.stages import specs
from benchmarks.stages.outputs import MEASURED
from benchmarks.suites.run_spec import Execution, RunSpec
from benchmarks.suites.trial import SeedPlan
from methods.errors import comma_separated
from methods.text.settings import PromptSettings

IMAGES_PER_SPECIES = 20
COLUMNS = {"habitat": "Habitat", "species": "Species", "traits": "All traits"}


def fidelity(
    methods: options.Methods = "sca",
    profile: options.Profile = None,
    seeds: options.Seeds = "0,1,2",
    assignments: options.Assignments = None,
    file: options.ConfigFile = None,
    out: options.Out = options.DEFAULT_OUT,
    cache: options.Cache = None,
    reuse: options.Reuse = "",
    redo: options.Redo = "",
) -> None:
    """Judge generated aviary birds: right species, right habitat?"""
    run = RunSpec.check(
        methods=comma_separated(methods),
        dataset=AVIARY,
        profile=profile,
        seeds=parse_seeds(seeds),
        file=file,
        assignments=assignments or [],
        execution=Execution(choices=Choices.parse(reuse, redo)),
    )
    run.only_synthesizers()
    dataset, graph = run.open(Path(), writable(cache or out / "cache"))
    rows = _judged_pools(run, dataset, graph)
    targets = Targets([stage for row in rows.values() for stage in row])
    Preflight(run, graph, targets, console).get_ready()
    exit_unless(not execute(targets, graph, console))
    body = [((title,), [_share(row, name) for name in COLUMNS]) for title, row in rows.items()]
    note = (
        f"Mean ± standard deviation over seeds {', '.join(map(str, run.seeds))}. A method's first "
        f'two rows have {IMAGES_PER_SPECIES} unfiltered images a species, asked for as "bird". '
        f"Chance is {100 / len(dataset.scenes):.1f} for the habitat and "
        f"{100 / len(dataset.train.classes):.1f} for the species."
    )
    title = f"Share (%) that the judge finds right, profile {run.profile}"
    print(terminal([Table(title, ["Images"], list(COLUMNS.values()), body, [note])]), end="")


def _judged_pools(run: RunSpec, dataset: Dataset, graph: Graph) -> dict[str, list[Stage]]:
    """Each row's stages, one for each seed, by the row's title."""
    judge = dataset.judge
    assert judge
    # Every species counts the same, and no prompt names one. The fits are those of `run`.
    pool = run.config.pool.changed(
        multiplier=0, floor=IMAGES_PER_SPECIES, meta_class_rate=1.0, policy="matched"
    )
    even = run.config.changed(pool=pool, prompts=PromptSettings())
    rows: dict[str, list[Stage]] = {}

    def add(title: str, spec: StageSpec) -> None:
        rows.setdefault(title, []).append(graph.add(spec, title))

    for method, seed in product(run.methods, run.seeds):
        plan = SeedPlan(graph, even, dataset, run.protocol, seed)
        for title, shuffle in ((method.title, False), (f"{method.title}, shuffled sources", True)):
            requests = plan.requests(method, shuffle_sources=shuffle)
            shards = plan.render(method, requests)
            add(
                title,
                specs.JudgePool(judge=judge, pools=shards, requests=requests, train=plan.train),
            )
        filtered = SeedPlan(graph, run.config, dataset, run.protocol, seed).pool(method)
        title = f"{method.title}, the long tail's filtered pool"
        add(title, specs.JudgePool(judge=judge, pools=[filtered], only_kept=True))
    birds, generator = draw_split("judge", 50), run.config.generator
    add(
        "Drawn birds after the VAE",
        specs.JudgeReconstructions(judge=judge, birds=birds, generator=generator),
    )
    return rows


def _share(stages: Sequence[Stage], metric: str) -> Cell:
    # A text says why there is no share, as for prompts that name no habitat.
    shares = (MEASURED.read(stage.folder)[metric] for stage in stages)
    return cell([None if isinstance(share, str) else share for share in shares])
