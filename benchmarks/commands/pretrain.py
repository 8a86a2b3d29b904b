"""`pretrain`: makes the miniature SDXL, the miniature CLIP and the aviary's judge."""

import math
import shutil
from pathlib import Path

from rich.console import Console

from benchmarks.commands.earlier import accept_choices, refuse_unchosen
from benchmarks.execution.run import check_cache, execute
from benchmarks.graph.choices import Choices
from benchmarks.graph.goal import Goal
from benchmarks.graph.machine import Machine
from benchmarks.graph.models import MINIATURES
from benchmarks.graph.seal import BOOKKEEPING
from benchmarks.graph.stages import Graph, Stage
from methods.errors import InputError
from methods.settings import Recipe

# Steps, batch size and Muon's learning rate.
BUDGETS = {
    "vae": (4500, 16, 4e-3),
    "clip": (2500, 64, 4e-3),
    "judge": (2000, 48, 4e-3),
    "sdxl": (5500, 40, 3e-3),
}


def miniature_stages(graph: Graph, budget: float) -> dict[str, Stage]:
    """By the name of the folder that each is shipped in."""

    def part(name: str, effort: float, **inputs: Stage) -> Stage:
        steps, batch_size, rate = BUDGETS[name]
        recipe = Recipe(
            min_steps=math.ceil(steps * budget),
            batch_size=batch_size,
            learning_rate=rate,
            warmup=0.02,
            clip_norm=1.0,
        )
        function = f"benchmarks.miniature.{name}:train_{name}"
        return graph.add(function, "Miniature", effort, recipe=recipe, **inputs)

    vae = part("vae", 2)
    return {
        "miniature-sdxl": part("sdxl", 12, vae=vae),
        "miniature-clip": part("clip", 2),
        "aviary-judge": part("judge", 1, vae=vae),
        "random-qwen": graph.add("benchmarks.miniature.qwen:make_qwen", "Miniature"),
    }


def pretrain(out: Path, cache: Path, budget: float, choices: Choices, console: Console) -> bool:
    if taken := [out / name for name in MINIATURES if (out / name).exists()]:
        raise InputError(f"{taken[0]} exists already. Move it away, or name another --out.")
    # One at a time with every core, since the U-Net takes most of the time.
    graph = Graph(cache, Machine.detect(slots=1), choices=choices)
    stages = miniature_stages(graph, budget)
    goal = Goal(others=list(stages.values()))
    refuse_unchosen(goal.lineage, graph)
    check_cache(goal, console)
    accept_choices(goal.lineage, graph, console)
    if execute(goal, graph, console):
        return False
    for name, stage in stages.items():
        shutil.copytree(stage.job.folder, out / name, ignore=shutil.ignore_patterns(*BOOKKEEPING))
        console.print(f"Wrote {out / name}")
    return True
