"""Chooses the `mini` profile's settings on held-out training birds, with 13 tries for each method.

    python results/tune.py CACHE

Each round tries its candidates on top of the best so far. SCA had its 13 tries when the profile was
made, and DA-Fusion 9 of them, so that its first candidate here is a repeat.
"""

import sys
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import Any

from rich.console import Console

from benchmarks.commands.run import SuiteRun
from benchmarks.commands.setup import Setup
from benchmarks.datasets.catalogue import DATASETS
from benchmarks.execution.run import execute
from benchmarks.files import write_json
from benchmarks.graph.goal import Goal
from benchmarks.stages.outputs import SCORES
from methods import registry

Candidate = dict[str, Any]
SEED = "7"
"""No table uses it."""


def grid(**axes: Iterable[Any]) -> list[Candidate]:
    keys = [key.replace("__", ".") for key in axes]
    return [dict(zip(keys, values, strict=True)) for values in product(*axes.values())]


def guided(*scales: float, steps: int = 8) -> list[Candidate]:
    return [{"steps": steps, "guidance": scale, "batch_size": 32} for scale in scales]


def strengths(*values: float) -> list[list[float]]:
    return [[value] for value in values]


def rates(*values: float) -> list[Candidate]:
    return [{}, *grid(training__learning_rate=values, training__epochs=(20, 50, 200))]


START: Candidate = {
    **{"mixup": {"probability": 0.5, "alpha": 1}, "cutmix": {"probability": 0.3, "alpha": 1}},
    "da-fusion.strengths": [0.25, 0.5, 0.75, 1],
    **{"diff-mix.strengths": [0.7], "diff-aug.strengths": [0.7]},
    **{"diff-aug.sampling": guided(3)[0], "diff-ii.sampling": guided(3)[0]},
    **{f"{name}.training": {"learning_rate": 0.05, "epochs": 40} for name in ("lws", "crt")},
    **{f"{name}.training": {"learning_rate": 0.1, "epochs": 40} for name in ("las", "ride")},
}
"""What the profile held before, so that the search can be repeated."""
MIXER = [[{}, *grid(probability=(0.15, 0.4, 0.7, 1.0), alpha=(0.2, 0.5, 2.0))]]
ROUNDS: dict[str, list[list[Candidate]]] = {
    "diff-mix": [
        [
            {
                "strengths": [0.9],
                "tuning.training.learning_rate": lr,
                "tuning.word_rate_multiplier": m,
            }
            for lr, m in ((5e-4, 200), (2e-3, 50), (6e-3, 16), (6e-3, 50))
        ],
        [
            *grid(strengths=strengths(0.7, 0.75, 1.0), sampling=guided(2, 3)),
            *grid(sampling=guided(2, 5)),
            {"gamma": 0.4},
        ],
    ],
    "diff-aug": [
        [],
        [{}, *grid(strengths=strengths(0.25, 0.5, 0.75, 1.0), sampling=guided(1, 2, 3))],
    ],
    "diff-ii": [
        [],
        [
            {},
            *grid(
                context_share=(0, 0.3),
                sampling=[own for n in (8, 16, 25) for own in guided(1, 2, steps=n)],
            ),
        ],
    ],
    "real-guidance": [
        [
            *grid(strengths=strengths(0.125, 0.25, 0.375, 0.5), sampling=guided(1, 3, 5)),
            {"strengths": [0.1], "sampling": guided(3, steps=25)[0]},
        ]
    ],
    "da-fusion": [[{}, *grid(strengths=([0.25], [0.25, 0.5], [0.5, 0.75], [0.75, 1.0]))]],
    "mixup": MIXER,
    "cutmix": MIXER,
    "lws": [rates(0.01, 0.03, 0.1, 0.3)],
    "crt": [rates(0.01, 0.03, 0.1, 0.3)],
    "las": [rates(0.01, 0.03, 0.3, 1.0)],
    "ride": [rates(0.001, 0.003, 0.01, 0.03)],
    "pc-softmax": [],  # on real images alone it has no setting
    "tau-norm": [grid(tau=[n / 4 for n in range(13)])],
}


def plan(name: str, settings: Candidate, cache: Path, console: Console) -> SuiteRun:
    is_second_stage = name in [entry.name for entry in registry.entries("rebalancer")]
    setup = Setup.check(
        methods=["vanilla" if is_second_stage else name],
        rebalancers=[name] * is_second_stage,
        dataset=DATASETS["aviary"],
        profile="mini",
        seeds=SEED,
        file=None,
        assignments=[
            "score_on=held-out",
            "test_images_per_class=40",
            *START.items(),
            *settings.items(),
        ],
    )
    return SuiteRun(setup, data_root=Path(), out=cache, cache=cache, dry_run=False, console=console)


def main(cache: Path) -> None:
    console, tried = Console(markup=False), {name: list[Candidate]() for name in ROUNDS}

    def best(name: str) -> Candidate:
        return dict(max(tried[name], key=lambda t: t["balanced"], default={}).get("settings", {}))

    for number in range(max(map(len, ROUNDS.values()))):
        # Diff-Aug and Diff-II stand on Diff-Mix's fit.
        fit = {key: value for key, value in best("diff-mix").items() if ".tuning." in key}
        runs = []
        for name, rounds in ROUNDS.items():
            for candidate in rounds[number] if number < len(rounds) else []:
                settings = fit | best(name) | {f"{name}.{k}": v for k, v in candidate.items()}
                runs.append((name, settings, plan(name, settings, cache, console)))
        trials = [trial.stages for *_, run in runs for trial in run.trials]
        execute(Goal(trials), runs[0][2].graph, console)
        for name, settings, run in runs:
            scores = SCORES.read(run.trials[-1].result.job.folder)
            balanced = round(scores.metrics["balanced"] or 0, 2)
            tried[name].append({"settings": settings, "balanced": balanced})
        write_json(Path(__file__).with_name("tuning-mini.json"), tried)
    for name in ROUNDS:
        console.print(name, best(name))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
