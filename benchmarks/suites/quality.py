"""Lays out the measures of pools. A model that cannot be had costs only its own metrics."""

from dataclasses import replace

from benchmarks.datasets.aviary import draw_split
from benchmarks.datasets.dataset import Exam
from benchmarks.graph.models import SHIPPED, locate_model
from benchmarks.graph.stages import Stage
from benchmarks.quality.settings import QualitySettings
from benchmarks.suites.catalogue import SUITES
from benchmarks.suites.plan import SeedPlan, Trial
from methods import registry
from methods.seeds import stable_seed

METRICS_OF = {
    "dreamsim": ("dreamsim",),
    "vendi": ("vendi",),
    "clip": ("clip_t",),
    "expert": ("gen_top1", "gen_top5"),
}
EXPERT_SEED = stable_seed("expert")
"""No trial's, so that the expert is never also a classifier under test."""


def unavailable(settings: QualitySettings, fetch: bool) -> dict[str, str]:
    """Why each of the settings' models cannot be used. Only if `fetch` is DreamSim downloaded."""
    reasons = {}
    for name in ("vendi", "clip", "expert"):
        if model := getattr(settings, name):
            if problem := locate_model(model).problem:
                reasons[name] = f"{model.model} cannot be had: {problem}"
        elif name != "expert":
            reasons[name] = f"quality.{name} is not set"
    if not settings.dreamsim:
        reasons["dreamsim"] = "quality.dreamsim, the folder for its weights, is not set"
    elif fetch:
        from benchmarks.quality.dreamsim import READY, load_dreamsim

        try:
            if not (settings.dreamsim.expanduser() / READY).exists():
                load_dreamsim(settings.dreamsim.expanduser())
        except Exception as error:  # whatever its downloads or its code may raise
            reasons["dreamsim"] = f"its weights cannot be had ({type(error).__name__}: {error})"
    return reasons


class QualityPlan:
    def __init__(
        self, plan: SeedPlan, exam: Exam, reasons: dict[str, str], is_aviary: bool
    ) -> None:
        self.plan, self.exam, self.reasons, self.is_aviary = plan, exam, reasons, is_aviary

    def measured(self, trial: Trial, images: int) -> Trial:
        """The trial, ending in a stage that adds its pool's measures to its scores."""
        if not trial.pool:
            return trial
        plan, settings, who = self.plan, self.plan.config.quality, trial.method.title
        sample = plan.add(
            "quality:sample_pool", who, "sample", 0, pool=trial.pool, images=images, seed=plan.seed
        )

        def measure(name: str, **given: object) -> Stage:
            return plan.add(f"quality:{name}", who, name.replace("_", " "), 0.2, **given)

        measures, classes = [], plan.train.classes
        if settings.dreamsim and "dreamsim" not in self.reasons:
            folder = settings.dreamsim.expanduser().resolve()
            measures.append(measure("dreamsim", sample=sample, train=plan.train, folder=folder))
        if "vendi" not in self.reasons:
            measures.append(measure("vendi", sample=sample, encoder=settings.vendi))
        if "clip" not in self.reasons:
            measures.append(measure("clip_t", sample=sample, classes=classes, clip=settings.clip))
        if not settings.expert:
            measures.append(measure("own_expert", sample=sample, **self._expert()))
        elif "expert" not in self.reasons:
            measures.append(
                measure("published_expert", sample=sample, classes=classes, expert=settings.expert)
            )
        if self.is_aviary:
            judge = plan.graph.models.in_folder(SHIPPED / "aviary-judge")
            measures.append(
                plan.add("judging:judge_birds", who, "judge", 0.2, sample=sample, judge=judge)
            )
            if trial.method.renders:
                given = {
                    "method": plan.reference(trial.method),
                    "fitted": plan.fitted(trial.method),
                }
                birds = draw_split("probe", 4)
                measures.append(
                    measure("probe_concepts", birds=birds, **given, **plan.shared(trial.method))
                )
        gathered = plan.add(
            "quality:gather",
            *(who, "measures", 0),
            scores=trial.result if trial.stages else None,
            measures=measures,
            left_out=[
                (metric, why) for name, why in self.reasons.items() for metric in METRICS_OF[name]
            ],
        )
        return replace(
            trial, stages=(*trial.stages, gathered), unmeasured=(trial.pool, *trial.stages)[-1]
        )

    def _expert(self) -> dict[str, object]:
        """The profile's classifier, end to end on the whole training split."""
        plan = self.plan
        backbone = plan.config.backbones[plan.config.backbone].changed(frozen=False)
        config = plan.config.changed(backbones={"expert": backbone})
        whole = SeedPlan(plan.graph, config, plan.dataset, EXPERT_SEED, SUITES["conventional"])
        expert = replace(registry.method("vanilla"), title="Expert")
        (trial,) = whole.trials(expert, "expert", [], self.exam)
        assert trial.classifier
        learner = trial.classifier.job.arguments["learner"]
        return {"learner": learner, "classifier": trial.classifier, "scores": trial.result}
