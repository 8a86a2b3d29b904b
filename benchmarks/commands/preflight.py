"""Makes sure that a plan can have all that it needs, before any of it runs."""

import os

from rich.console import Console
from rich.filesize import decimal

from benchmarks.commands.earlier import accept_choices, refuse_unchosen
from benchmarks.commands.setup import Setup
from benchmarks.config.tree import models_in
from benchmarks.execution.cluster import refuse_too_large, refuse_unseen
from benchmarks.execution.run import check_cache
from benchmarks.graph.goal import Goal
from benchmarks.graph.models import fetch
from benchmarks.graph.stages import Graph
from methods import registry
from methods.errors import InputError
from methods.text.settings import KEYS, Endpoint


class Preflight:
    def __init__(self, setup: Setup, graph: Graph, goal: Goal, console: Console) -> None:
        """Raises InputError with every model that cannot be had. None is ever swapped."""
        if problems := [
            f"'{settings.model}': {model.problem}. Set {_keys_naming(settings.model, setup)}."
            for settings, model in graph.models.found.items()
            if model.problem
        ]:
            raise InputError(
                "These models cannot be had. To use a local copy, --set the setting to its folder."
                + "".join(f"\n  {problem}" for problem in dict.fromkeys(problems))
            )
        refuse_unchosen(goal.lineage, graph)
        check_cache(goal, console)
        self.lineage = goal.lineage
        self.graph, self.console, work = graph, console, goal.work()
        self.stages = [stage for item in work for stage in item.stages]
        if graph.machine.cluster:
            refuse_too_large(work)
        needed = {name for stage in self.stages for name in stage.job.models}
        self.models = {s: model for s, model in graph.models.found.items() if s.model in needed}

    def show_estimate(self) -> None:
        from benchmarks.report.estimate import estimate

        # One repository may serve two libraries.
        to_download = sum({m.folder: m.to_download for m in self.models.values()}.values())
        self.console.print("Estimate", style="bold")
        for line in estimate(self.stages, self.graph.machine, to_download):
            self.console.print(f"  {line}")
        if self.graph.photos.unread:
            self.console.print("  The photos were found but not read. The run checks them first.")

    def get_ready(self) -> None:
        writers = (stage.job.arguments.get("writer") for stage in self.stages)
        keys = sorted({KEYS[writer.api] for writer in writers if isinstance(writer, Endpoint)})
        cluster = self.graph.machine.cluster
        for key in keys:
            if not (cluster or os.environ.get(key)):
                raise InputError(
                    f"prompts.endpoint needs its key in the environment variable {key}. For a "
                    "server that takes none, any value will do."
                )
        for settings, model in self.models.items():
            if model.to_download:
                self.console.print(f"Downloading {settings.model} ({decimal(model.to_download)})")
                fetch(settings, model)
        if cluster and self.stages:
            refuse_unseen(self.stages, keys)
        accept_choices(self.lineage, self.graph, self.console)


def _keys_naming(model: str, setup: Setup) -> str:
    idle = {entry.name for entry in registry.entries() if entry not in setup.methods}
    named = models_in(setup.config.model_dump(exclude=idle))
    return " and ".join(key for key, value in named.items() if value == model)
