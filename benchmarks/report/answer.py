"""In plain words: which method won, by how much, whether that is more than noise, and its cost."""

from collections.abc import Iterator

from benchmarks.report.experiments import Experiment, Row, grouped
from benchmarks.report.statistics import difference
from benchmarks.suites.catalogue import METRICS


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} seconds" if seconds >= 2 else "a second"


def answers(experiment: Experiment) -> Iterator[str]:
    """One for each backbone."""
    metric = experiment.first.headline
    for backbone, rows in grouped(experiment.rows, lambda row: row.first.backbone).items():
        # Among pools, `copies` is the real images, and no rival.
        rows = [row for row in rows if backbone or row.first.method != "copies"] or rows
        scored = [r for r in rows if r.seeds == experiment.seeds and r.mean(metric) is not None]
        scored = [row for row in scored if row not in experiment.outdated]
        ranked = sorted(scored, key=lambda row: -(row.mean(metric) or 0))
        where = f"On {backbone}, " if backbone else "In fidelity alone, "
        if not ranked:
            yield f"{where}no method has a whole result."
            continue
        best, score = ranked[0], f"{METRICS[metric]} {ranked[0].mean(metric):.1f}"
        verb = "is the only result" if len(ranked) == 1 else "is best"
        parts = [f"{where}{best.title} {verb}: {score}."]
        vanilla = experiment.reference(best, "vanilla")
        for other in dict.fromkeys(filter(None, (vanilla, *ranked[1:2]))):
            parts.append(_lead(best, other, "" if other is vanilla else "the next best, "))
        against = f", against {duration(vanilla.seconds)} for {vanilla.title}" if vanilla else ""
        parts.append(f"A seed of it took a worker {duration(best.seconds)}{against}.")
        if left_out := len(rows) - len(ranked):
            parts.append(
                f"Rows that failed, or have other seeds or code, are not ranked: {left_out}."
            )
        yield " ".join(filter(None, parts))


def _lead(best: Row, other: Row, role: str) -> str:
    if not (gap := difference(best, other)):
        return ""
    verdicts = []
    for noise, ends in (("seed", gap.over_seeds), ("test-set", gap.over_images)):
        if ends:
            side = "beyond" if ends[0] > 0 or ends[1] < 0 else "within"
            verdicts.append(f"{side} {noise} noise (95%: {ends[0]:+.1f} to {ends[1]:+.1f})")
    alone = " One seed says nothing of seed noise." * (not gap.over_seeds)
    judged = f", which is {' and '.join(verdicts)}" * bool(verdicts)
    return (
        f"It leads {role}{other.title}{',' * bool(role)} by {gap.mean:.1f} points{judged}.{alone}"
    )
