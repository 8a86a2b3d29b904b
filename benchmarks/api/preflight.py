"""Makes sure that a plan can have all that it needs, before any of it runs."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence

from rich.console import Console
from rich.filesize import decimal

from benchmarks.engine.cluster import refuse_oversized, refuse_unseen
from benchmarks.engine.execute import check_cache
from benchmarks.engine.graph import Graph, Stage, Targets
from benchmarks.engine.models import Model, fetch
from benchmarks.engine.reuse import EarlierOutput
from benchmarks.engine.schedule import machine_for
from benchmarks.reporting.estimate import estimate
from benchmarks.reporting.experiments import grouped
from benchmarks.reporting.verdict import duration
from benchmarks.stages import specs
from benchmarks.suites.run_spec import RunSpec
from benchmarks.suites.tree import models_in
from methods import registry
from methods.errors import InputError, few
from methods.settings import ModelSettings
from methods.text.settings import KEYS, Endpoint

NAMED_CHANGES = 6


class Preflight:
    """Checks the models and the cache at once. `get_ready` then downloads and checks the rest."""

    def __init__(
        self, run: RunSpec | None, graph: Graph, targets: Targets, console: Console
    ) -> None:
        """Raises InputError with every model that cannot be found. None is ever swapped."""
        self.graph, self.targets, self.console = graph, targets, console
        if run:
            refuse_missing_models(run, graph.models.found)
        self._refuse_unchosen()
        check_cache(targets, console)
        self.stages = targets.missing()
        """Those that must run."""
        if graph.machine.cluster:
            refuse_oversized(self.stages)
        self.machine = machine_for(self.stages, graph.machine)
        self.models = models_of(self.stages, graph)

    def show_estimate(self) -> None:
        # One repository may serve two libraries.
        to_download = sum({m.folder: m.to_download for m in self.models.values()}.values())
        self.console.print("Estimate", style="bold")
        for line in estimate(self.stages, self.graph.machine, to_download, self.graph.cache):
            self.console.print(f"  {line}")
        if self.graph.photos.unread:
            self.console.print("  The photos were found but not read. The run checks them first.")

    def download(self) -> None:
        """Fetches every model of the plan, and nothing else, as on a login node."""
        download_models(models := models_of(self.targets.lineage, self.graph), self.console)
        count = len({settings.model for settings in models})
        self.console.print(f"All its models are here ({count}). It can run with HF_HUB_OFFLINE=1.")

    def get_ready(self) -> None:
        writers = (s.spec.writer for s in self.stages if isinstance(s.spec, specs.WritePrompts))
        keys = sorted({KEYS[writer.api] for writer in writers if isinstance(writer, Endpoint)})
        cluster = self.graph.machine.cluster
        for key in keys:
            if not (cluster or os.environ.get(key)):
                raise InputError(
                    f"prompts.endpoint needs its key in the environment variable {key}. For a "
                    "server that takes none, any value will do."
                )
        download_models(self.models, self.console)
        if cluster and self.stages:
            refuse_unseen(self.stages, keys)
        for choice, verb in (("reuse", "Reusing"), ("redo", "Redoing")):
            for earlier in (chosen := self._earlier_outputs(choice)).values():
                self.graph.earlier.accept(earlier)
            for line in _describe_earlier(chosen):
                self.console.print(f"{verb} {line}", style="yellow")

    def _earlier_outputs(self, choice: str | None) -> dict[Stage, EarlierOutput]:
        return {
            s: s.earlier for s in self.targets.lineage if s.earlier and s.earlier.choice == choice
        }

    def _refuse_unchosen(self) -> None:
        """The user must say of each costly output of other code whether to reuse it or redo it."""
        self.graph.earlier.choices.check(stage.kind for stage in self.graph.stages.values())
        if not (asked := self._earlier_outputs(None)):
            return
        lines = "".join(f"\n  {line}" for line in _describe_earlier(asked))
        cost = duration(self.graph.earlier.seconds(earlier.folder for earlier in asked.values()))
        kinds = ",".join(dict.fromkeys(stage.kind for stage in asked))
        raise InputError(
            f"The cache has outputs that other code made of the same inputs.{lines}\n"
            f"With all that was made from them, they took a worker {cost}. Nothing has run.\n"
            f"  If the changes cannot alter them, add --reuse {kinds}. Records will say so.\n"
            f"  Otherwise add --redo {kinds}. The earlier outputs stay in the cache.\n"
            "Each option takes some of these kinds, or all. In Python, pass reuse= or redo=."
        )


def _describe_earlier(outputs: Mapping[Stage, EarlierOutput]) -> Iterator[str]:
    for kind, stages in grouped(outputs, lambda stage: stage.kind).items():
        found = [outputs[stage] for stage in stages]
        owners = few(dict.fromkeys(stage.owner for stage in stages))
        unfinished = sum(not earlier.is_finished for earlier in found)
        count = f"{len(found):,} in all" + (f", {unfinished:,} unfinished" if unfinished else "")
        changes = dict.fromkeys(change for earlier in found for change in earlier.changes)
        yield f"{kind} ({owners}; {count}). Changed since: {few(changes, NAMED_CHANGES)}."


def models_of(stages: Sequence[Stage], graph: Graph) -> dict[ModelSettings, Model]:
    needed = {name for stage in stages for name in stage.models}
    return {s: model for s, model in graph.models.found.items() if s.model in needed}


def download_models(models: Mapping[ModelSettings, Model], console: Console) -> None:
    for settings, model in models.items():
        if model.to_download:
            console.print(f"Downloading {settings.model} ({decimal(model.to_download)})")
            fetch(settings, model)


def refuse_missing_models(run: RunSpec, models: Mapping[ModelSettings, Model]) -> None:
    problems = {
        settings.model: model.problem for settings, model in models.items() if model.problem
    }
    if not problems:
        return
    unused = {entry.name for entry in registry.entries() if entry not in run.entries}
    named = models_in(run.config.model_dump(exclude=unused))
    lines = ["Could not find or download these models. To use a local copy, --set its folder."]
    for name, problem in problems.items():
        keys = " and ".join(key for key in named if named[key] == name)
        lines.append(f"'{name}': {problem}. Set {keys}.")
    raise InputError("\n  ".join(lines))


def show_plan(console: Console, title: str, lines: Iterable[str]) -> None:
    console.print(f"Plan: {title}", style="bold")
    console.print("".join(f"  {line}\n" for line in lines))
