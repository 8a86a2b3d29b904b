"""`pretrain`: makes the miniature SDXL, the miniature CLIP and the aviary's judge."""

import math
import shutil
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated

from typer import Option

from benchmarks.api.folders import writable
from benchmarks.api.preflight import Preflight
from benchmarks.cli.options import Cache, Redo, Reuse, console, exit_unless
from benchmarks.engine.execute import execute
from benchmarks.engine.graph import Graph, Stage, Targets
from benchmarks.engine.machine import Machine
from benchmarks.engine.manifest import BOOKKEEPING
from benchmarks.engine.models import MINIATURES
from benchmarks.engine.reuse import Choices
from benchmarks.engine.spec import Output, StageSpec
from methods.errors import InputError
from methods.settings import Recipe

# Steps, batch size and Muon's learning rate.
BUDGETS = {
    "vae:train_vae": (4500, 16, 4e-3),
    "clip:train_clip": (2500, 64, 4e-3),
    "judge_training:train_judge": (2000, 48, 4e-3),
    "sdxl:train_sdxl": (5500, 40, 3e-3),
}


class Pretrain(StageSpec):
    """The miniatures know nothing of the engine, so their trainers take keyword arguments."""

    trainer: str
    recipe: Recipe | None = None
    vae: Output | None = None

    @property
    def function(self) -> str:
        return f"benchmarks.miniature.{self.trainer}"

    def call_function(self, out: Path) -> None:
        given = {"recipe": self.recipe, "vae": self.vae and self.vae.folder}
        resolve_name(self.function)(out, **{name: given[name] for name in given if given[name]})


def miniature_stages(graph: Graph, budget: float) -> dict[str, Stage]:
    """Each model's stage, by the name of the folder that it is shipped in."""

    def part(trainer: str, vae: Stage | None = None) -> Stage:
        steps, batch_size, learning_rate = BUDGETS[trainer]
        recipe = Recipe(
            min_steps=math.ceil(steps * budget),
            batch_size=batch_size,
            learning_rate=learning_rate,
            warmup=0.02,
            clip_norm=1.0,
        )
        return graph.add(Pretrain(trainer=trainer, recipe=recipe, vae=vae), "Miniature")

    vae = part("vae:train_vae")
    return {
        "miniature-sdxl": part("sdxl:train_sdxl", vae),
        "miniature-clip": part("clip:train_clip"),
        "aviary-judge": part("judge_training:train_judge", vae),
        "random-qwen": graph.add(Pretrain(trainer="qwen:make_qwen"), "Miniature"),
        "random-clip-vit": graph.add(Pretrain(trainer="random_vits:make_clip"), "Miniature"),
        "random-dinov2": graph.add(Pretrain(trainer="random_vits:make_dinov2"), "Miniature"),
    }


def pretrain(
    out: Annotated[Path, Option(help="Where the models go.")] = Path("runs/miniatures"),
    cache: Cache = None,
    budget: Annotated[float, Option(min=1e-6, help="Multiplies every part's steps.")] = 1.0,
    reuse: Reuse = "",
    redo: Redo = "",
) -> None:
    """Rebuild the miniature SDXL, the miniature CLIP and the aviary's judge."""
    out = writable(out)
    if taken := [out / name for name in MINIATURES if (out / name).exists()]:
        raise InputError(f"{taken[0]} exists already. Move it away, or name another --out.")
    # One at a time with every core, since the U-Net takes most of the time.
    machine, choices = Machine.detect(slots=1), Choices.parse(reuse, redo)
    graph = Graph(writable(cache or out / "cache"), machine, choices=choices)
    stages = miniature_stages(graph, budget)
    targets = Targets(list(stages.values()))
    Preflight(None, graph, targets, console).get_ready()
    exit_unless(not execute(targets, graph, console))
    for name, stage in stages.items():
        shutil.copytree(stage.folder, out / name, ignore=shutil.ignore_patterns(*BOOKKEEPING))
        console.print(f"Wrote {out / name}")
