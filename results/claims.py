"""Prints the tables of docs/claims.md from the committed records.

python results/claims.py
"""

from collections.abc import Sequence
from pathlib import Path

from benchmarks.reporting.experiments import Row, experiments
from benchmarks.reporting.formats import markdown
from benchmarks.reporting.records import read_records
from benchmarks.reporting.statistics import difference
from benchmarks.reporting.table import Cell, Table
from benchmarks.stages.metrics import METRICS

RUNS = {
    "aviary-conventional": "Aviary, conventional",
    "aviary-fewshot": "Aviary, few-shot",
    "aviary-longtail": "Aviary, long tail",
    "aviary-ood": "Aviary, backgrounds",
    "aviary-ablation": "Aviary, long tail",
    "aviary-rebalancers": "Aviary, long tail",
    "aviary-sweep": "Aviary, long tail",
    "flowers-fewshot": "Flowers, few-shot",
    "flowers-longtail": "Flowers, long tail, DINOv2",
    "flowers-resnet": "Flowers, long tail, ResNet-18",
    "birds-ood": "Birds, backgrounds",
}
PEERS = ("Vanilla", "Copies", "DA-Fusion", "Diff-Mix", "Diff-II")
Line = tuple[str, str]
"""A folder of records, and a metric."""


def gap(own: Row, other: Row | None, metric: str) -> Cell:
    if other is None:
        return Cell("not run")
    found = difference(own, other, metric)
    assert found and found.over_seeds and own.seeds == other.seeds and found.seeds == len(own.seeds)
    low, high = found.over_seeds
    return Cell(f"{found.mean:+.1f} ({low:+.1f} to {high:+.1f})")


def compare(own: str, others: Sequence[str], lines: Sequence[Line]) -> Table:
    """`own` and `others` are the titles of rows."""
    body = []
    for folder, metric in lines:
        (experiment,) = experiments(read_records(Path(__file__).with_name(folder)))
        rows = {row.title: row for row in experiment.rows}
        cells = [gap(rows[own], rows.get(other), metric) for other in others]
        body.append(((RUNS[folder], METRICS[metric].title), cells))
    return Table(f"{own} minus", ("Run", "Metric"), others, body)


def each(folders: Sequence[str], *metrics: str) -> list[Line]:
    return [(folder, metric) for folder in folders for metric in metrics]


def tables() -> list[Table]:
    flowers, shifts = ("flowers-longtail", "flowers-resnet"), ("aviary-ood", "birds-ood")
    long_tails = ("aviary-longtail", *flowers)
    plain = ("aviary-conventional", "aviary-fewshot", "flowers-fewshot", *long_tails)
    ablation = each(["aviary-ablation"], "gen_top1", "top1")
    parts = ("SCA (no LoRA)", "SCA (MLP projector)", "SCA (zero null)")
    second = (f"SCA + {name}" for name in ("cRT", "LAS", "RIDE-3", "PC Softmax"))
    shares = (f"SCA, K = 1, P = {share}" for share in (0.2, 0.75, 1))
    return [
        compare("SCA", PEERS, each(plain, "top1")),
        compare("SCA", PEERS, each(long_tails, "head", "tail")),
        compare("SCA", ("SCA (cross-entropy embedder)", "SCA (plain CLIP)"), ablation),
        compare("SCA", parts, ablation),
        compare("SCA + LWS", ("SCA", *second), each(["aviary-rebalancers", *flowers], "top1")),
        compare("SCA, K = 1, P = 0.5", ("Vanilla", *shares), each(["aviary-sweep"], "top1")),
        compare("SCA", PEERS, each(shifts, "group_mean", "worst_group")),
    ]


if __name__ == "__main__":
    print(markdown(tables()), end="")
