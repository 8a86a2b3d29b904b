"""Makes sure that a plan can have all that it needs, before any of it runs."""

import os
from collections.abc import Sequence

from rich.console import Console
from rich.filesize import decimal

from benchmarks.commands.setup import Setup
from benchmarks.config.tree import models_in
from benchmarks.execution.schedule import Work
from benchmarks.graph.models import fetch
from benchmarks.graph.stages import Graph
from methods import registry
from methods.errors import InputError
from methods.text.settings import KEYS, Endpoint


class Preflight:
    def __init__(self, setup: Setup, graph: Graph, work: Sequence[Work]) -> None:
        """Raises InputError with every model that cannot be had. None is ever swapped."""
        self.graph, self.stages = graph, [stage for item in work for stage in item.stages]
        if problems := [
            f"'{settings.model}': {model.problem}. Set {_keys_naming(settings.model, setup)}."
            for settings, model in graph.models.found.items()
            if model.problem
        ]:
            raise InputError(
                "These models cannot be had. To use a local copy, --set the setting to its folder."
                + "".join(f"\n  {problem}" for problem in dict.fromkeys(problems))
            )
        needed = {name for stage in self.stages for name in stage.job.models}
        self.models = {s: model for s, model in graph.models.found.items() if s.model in needed}

    def show_estimate(self, console: Console) -> None:
        from benchmarks.report.estimate import estimate

        # One repository may serve two libraries.
        to_download = sum({m.folder: m.to_download for m in self.models.values()}.values())
        console.print("Estimate", style="bold")
        for line in estimate(self.stages, self.graph.machine, to_download):
            console.print(f"  {line}")
        if self.graph.photos.unread:
            console.print("  The photos were found but not read. The run checks them first.")

    def get_ready(self, console: Console) -> None:
        for stage in self.stages:
            writer = stage.job.arguments.get("writer")
            if isinstance(writer, Endpoint) and not os.environ.get(key := KEYS[writer.api]):
                raise InputError(
                    f"prompts.endpoint needs its key in the environment variable {key}. For a "
                    "server that takes none, any value will do."
                )
        for settings, model in self.models.items():
            if model.to_download:
                console.print(f"Downloading {settings.model} ({decimal(model.to_download)})")
                fetch(settings, model)


def _keys_naming(model: str, setup: Setup) -> str:
    idle = {entry.name for entry in registry.entries() if entry not in setup.methods}
    named = models_in(setup.config.model_dump(exclude=idle))
    return " and ".join(key for key, value in named.items() if value == model)
