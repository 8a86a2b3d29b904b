"""Asks about costly outputs that differ from a plan's only in their code."""

from collections.abc import Iterator, Sequence

from rich.console import Console

from benchmarks.graph.reuse import Earlier
from benchmarks.graph.stages import Graph, Stage
from benchmarks.report.answer import duration
from benchmarks.report.experiments import grouped
from methods.errors import InputError, few

NAMED_CHANGES = 6


def refuse_unchosen(stages: Sequence[Stage], graph: Graph) -> None:
    """Raises InputError unless the user has said of each whether to reuse it or redo it."""
    graph.earlier.choices.check(graph.kinds)
    asked = [stage for stage in stages if stage.earlier and not stage.earlier.choice]
    if not asked:
        return
    lines = [f"\n  {line}" for line in _described(asked)]
    cost = duration(graph.earlier.seconds(own.folder for own in _earlier(asked)))
    kinds = ",".join(dict.fromkeys(stage.kind for stage in asked))
    raise InputError(
        f"The cache has outputs that other code made of the same inputs.{''.join(lines)}\n"
        f"With all that was made from them, they took a worker {cost}. Nothing has run.\n"
        f"  If the changes cannot alter them, add --reuse {kinds}. Records will say so.\n"
        f"  Otherwise add --redo {kinds}. The earlier outputs stay in the cache.\n"
        "Each option takes some of these kinds, or all. In Python, pass reuse= or redo=."
    )


def accept_choices(stages: Sequence[Stage], graph: Graph, console: Console) -> None:
    for choice, verb in (("reuse", "Reusing"), ("redo", "Redoing")):
        own = [stage for stage in stages if stage.earlier and stage.earlier.choice == choice]
        for earlier in _earlier(own):
            graph.earlier.accept(earlier)
        for line in _described(own):
            console.print(f"{verb} {line}", style="yellow")


def _earlier(stages: Sequence[Stage]) -> list[Earlier]:
    return [stage.earlier for stage in stages if stage.earlier]


def _described(stages: Sequence[Stage]) -> Iterator[str]:
    for kind, own in grouped(stages, lambda stage: stage.kind).items():
        found = _earlier(own)
        owners = few(dict.fromkeys(stage.label.partition(" · ")[0] for stage in own))
        unfinished = sum(not earlier.is_finished for earlier in found)
        count = f"{len(found):,} in all" + (f", {unfinished:,} unfinished" if unfinished else "")
        changes = dict.fromkeys(change for earlier in found for change in earlier.changes)
        yield f"{kind} ({owners}; {count}). Changed since: {few(changes, NAMED_CHANGES)}."
