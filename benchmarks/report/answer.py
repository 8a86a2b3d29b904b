"""In plain words: which method won, by how much, whether that is more than noise, and its cost."""

from collections.abc import Iterator, Sequence

from benchmarks.report.experiments import Experiment, Row, grouped
from benchmarks.report.statistics import difference, has_thin_test
from benchmarks.suites.catalogue import METRICS
from methods.errors import few

TIE = 0.05
"""A smaller lead would be printed as 0.0 points."""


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
        stand_ins = [row for row in rows if row.is_stand_in]
        rows = [row for row in rows if not row.is_stand_in]
        scored = [r for r in rows if r.seeds == experiment.seeds and r.mean(metric) is not None]
        ranked = sorted(scored, key=lambda row: -(row.mean(metric) or 0))
        where = f"On {backbone}, " if backbone else "In fidelity alone, "
        if ranked:
            parts = [where + _winner(ranked, metric), *_leads(experiment, ranked, metric)]
        else:
            parts = [f"{where}no method has a whole result."]
        if left_out := len(rows) - len(ranked):
            parts.append(f"Rows that failed, or have other seeds, are not ranked: {left_out}.")
        if stand_ins:
            parts.append(
                "Rows whose generator is a small stand-in say nothing of their method on photos, "
                f"and are not ranked: {len(stand_ins)}."
            )
        if older := [row.title for row in ranked if row in experiment.outdated]:
            parts.append(f"Made otherwise than the latest row (see the notes): {few(older)}.")
        yield " ".join(filter(None, parts))


def _tied(ranked: Sequence[Row], metric: str) -> list[Row]:
    best = ranked[0].mean(metric) or 0
    return [row for row in ranked if best - (row.mean(metric) or 0) < TIE]


def _winner(ranked: Sequence[Row], metric: str) -> str:
    *others, last = (row.title for row in _tied(ranked, metric))
    score = f"{METRICS[metric]} {ranked[0].mean(metric):.1f}"
    if others:
        return f"{few(others)} and {last} tie: {score}."
    return f"{last} {'is the only result' if len(ranked) == 1 else 'is best'}: {score}."


def _leads(experiment: Experiment, ranked: Sequence[Row], metric: str) -> Iterator[str]:
    """Of the first of the best, over vanilla and over the next row that it does not tie with."""
    best, tied = ranked[0], _tied(ranked, metric)
    who = "It" if len(tied) == 1 else best.title
    vanilla = experiment.reference(best, "vanilla")
    for other in dict.fromkeys([vanilla, *ranked[len(tied) :][:1]]):
        if other and other not in tied:
            yield _lead(who, best, other, "" if other is vanilla else "the next best, ")
    against = f", against {duration(vanilla.seconds)} for {vanilla.title}" if vanilla else ""
    whose = "it" if len(tied) == 1 else best.title
    yield f"A seed of {whose} took a worker {duration(best.seconds)}{against}."


def _lead(who: str, best: Row, other: Row, role: str) -> str:
    if not (gap := difference(best, other)):
        return ""
    whom = f"{role}{other.title}," if role else other.title
    if abs(gap.mean) < TIE:  # They may share only some of their seeds.
        return f"{who} ties with {whom} on the seeds that they share."
    verdicts = []
    for noise, ends in (("seed", gap.over_seeds), ("test-set", gap.over_images)):
        if ends:
            side = "beyond" if ends[0] > 0 or ends[1] < 0 else "within"
            verdicts.append(f"{side} {noise} noise (95%: {ends[0]:+.1f} to {ends[1]:+.1f})")
    verb = "leads" if gap.mean > 0 else "trails"
    judged = f", which is {' and '.join(verdicts)}" if verdicts else ""
    sentences = [f"{who} {verb} {whom} by {abs(gap.mean):.1f} points{judged}."]
    if gap.seeds == 1:
        sentences.append("One seed says nothing of seed noise.")
    elif not gap.over_seeds:
        sentences.append("Every seed gave this gap, so they do not show how it varies.")
    if has_thin_test(best):
        sentences.append("There are too few test images to tell this from test-set noise.")
    return " ".join(sentences)
