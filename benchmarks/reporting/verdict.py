"""In plain words: which method won, by how much, whether that is more than noise, and its cost."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from benchmarks.reporting.experiments import Experiment, Row, grouped
from benchmarks.reporting.statistics import Interval, difference, has_thin_test
from benchmarks.stages.metrics import METRICS
from methods.entry import MORE_REAL
from methods.errors import few

TIE = 0.05
"""A smaller lead would be printed as 0.0 points."""


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} seconds" if seconds >= 2 else "a second"


class _Ranking(NamedTuple):
    where: str
    """The start of a sentence about it."""
    rows: list[Row]
    """The best first."""
    unranked: int
    stand_ins: int


def _rankings(experiment: Experiment) -> Iterator[_Ranking]:
    """One for each backbone."""
    metric = experiment.first.headline
    for backbone, every in grouped(experiment.rows, lambda row: row.first.backbone).items():
        # `more-real` is a ceiling. Among pools, `copies` is the real images, and no rival either.
        controls = (MORE_REAL,) if backbone else (MORE_REAL, "copies")
        rivals = [
            row for row in every if row.first.method.partition("+")[0] not in controls
        ] or every
        rows = [row for row in rivals if not row.is_stand_in]
        scored = [r for r in rows if r.seeds == experiment.seeds and r.mean(metric) is not None]
        ranked = sorted(scored, key=lambda row: -(row.mean(metric) or 0))
        where = f"On {backbone}, " if backbone else "In fidelity alone, "
        yield _Ranking(where, ranked, len(rows) - len(ranked), len(rivals) - len(rows))


def verdicts(experiment: Experiment) -> Iterator[str]:
    """One sentence for each backbone: the winner, and its lead over vanilla and the next best."""
    metric = experiment.first.headline
    for where, ranked, _, stand_ins in _rankings(experiment):
        if stand_ins:
            where += "and leaving out the stand-in generator's rows, "
        if not ranked:
            yield f"{where}no method finished all its seeds."
            continue
        leads = [_short_lead(ranked[0], rival) for rival in _rivals(experiment, ranked, metric)]
        winner, how = _winner(ranked, metric), " and ".join(filter(None, leads))
        yield f"{where}{winner}, {how}." if how else f"{where}{winner}."


def _short_lead(best: Row, other: Row) -> str:
    if not (gap := difference(best, other)) or gap.mean < TIE:
        return ""
    noise = "from one seed" if gap.seeds == 1 else "the same in every seed"
    if gap.over_seeds:
        noise = f"{_side(gap.over_seeds)} seed noise"
    return f"{gap.mean:.1f} points above {other.title} ({noise})"


def _side(interval: Interval) -> str:
    return "beyond" if interval[0] > 0 or interval[1] < 0 else "within"


def answers(experiment: Experiment) -> Iterator[str]:
    """A paragraph for each backbone."""
    metric = experiment.first.headline
    for where, ranked, left_out, stand_ins in _rankings(experiment):
        if ranked:
            parts = [f"{where}{_winner(ranked, metric)}.", *_leads(experiment, ranked, metric)]
        else:
            parts = [f"{where}no method finished all its seeds."]
        if left_out:
            parts.append(f"Rows that failed, or have other seeds, are not ranked: {left_out}.")
        if stand_ins:
            parts.append(
                "Rows whose generator is a small stand-in say nothing of their method on photos, "
                f"and are not ranked: {stand_ins}."
            )
        if older := [row.title for row in ranked if row in experiment.made_otherwise]:
            parts.append(
                f"Made with other code, weights or libraries than the latest row: {few(older)}."
            )
        yield " ".join(filter(None, parts))


def _tied(ranked: Sequence[Row], metric: str) -> list[Row]:
    best = ranked[0].mean(metric) or 0
    return [row for row in ranked if best - (row.mean(metric) or 0) < TIE]


def _winner(ranked: Sequence[Row], metric: str) -> str:
    *others, last = (row.title for row in _tied(ranked, metric))
    score = f"{METRICS[metric].title} {ranked[0].mean(metric):.1f}"
    if others:
        return f"{few(others)} and {last} tie: {score}"
    return f"{last} {'is the only result' if len(ranked) == 1 else 'is best'}: {score}"


def _rivals(experiment: Experiment, ranked: Sequence[Row], metric: str) -> list[Row]:
    """Vanilla and the next best, unless they tie with the best."""
    tied = _tied(ranked, metric)
    rows = dict.fromkeys([experiment.reference(ranked[0], "vanilla"), *ranked[len(tied) :][:1]])
    return [row for row in rows if row and row not in tied]


def _leads(experiment: Experiment, ranked: Sequence[Row], metric: str) -> Iterator[str]:
    """The winner's lead over vanilla, and over the next row that it does not tie with."""
    best, tied = ranked[0], _tied(ranked, metric)
    who = "It" if len(tied) == 1 else best.title
    vanilla = experiment.reference(best, "vanilla")
    for other in _rivals(experiment, ranked, metric):
        yield _lead(who, best, other, "" if other is vanilla else "the next best, ")
    against = f", against {vanilla.seconds:,.0f} for {vanilla.title}" if vanilla else ""
    yield f"Cost of {best.title}: {best.seconds:,.0f} worker-seconds a seed{against}."


def _lead(who: str, best: Row, other: Row, role: str) -> str:
    if not (gap := difference(best, other)):
        return ""
    whom = f"{role}{other.title}," if role else other.title
    if abs(gap.mean) < TIE:  # They may share only some of their seeds.
        return f"{who} ties with {whom} on the seeds that they share."
    sides = []
    for noise, ends in (("seed", gap.over_seeds), ("test-set", gap.over_images)):
        if ends:
            sides.append(f"{_side(ends)} {noise} noise (95%: {ends[0]:+.1f} to {ends[1]:+.1f})")
    verb = "leads" if gap.mean > 0 else "trails"
    judged = f", which is {' and '.join(sides)}" if sides else ""
    sentences = [f"{who} {verb} {whom} by {abs(gap.mean):.1f} points{judged}."]
    if gap.seeds == 1:
        sentences.append("One seed says nothing of seed noise.")
    elif not gap.over_seeds:
        sentences.append("Every seed gave this gap, so they do not show how it varies.")
    if has_thin_test(best):
        sentences.append("There are too few test images to tell this from test-set noise.")
    return " ".join(sentences)
