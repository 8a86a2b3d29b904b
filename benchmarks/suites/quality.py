"""The studies that measure pools: `quality` alone, and `ablation` with a classifier too."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import PositiveInt

from benchmarks.datasets.aviary import draw_split
from benchmarks.datasets.dataset import TestSet
from benchmarks.engine.graph import Stage
from benchmarks.engine.models import locate_model
from benchmarks.engine.spec import MethodRef, StageSpec
from benchmarks.stages import specs
from benchmarks.suites.backbones import choose_backbones
from benchmarks.suites.conventional import Conventional
from benchmarks.suites.settings import Config
from benchmarks.suites.suite import Protocol, Study
from benchmarks.suites.trial import CLASSIFIER, SeedPlan, Trial, TrialSpec, lay_out_trial
from methods import registry
from methods.data.images import ImageSet
from methods.entry import Entry
from methods.seeds import stable_seed
from methods.settings import EncoderSettings, Settings

if TYPE_CHECKING:
    from benchmarks.suites.run_spec import RunSpec

POOL_METRICS = ("dreamsim", "vendi", "clip_t", "gen_top1", "gen_top5", "traits", "habitat")
EXPERT_SEED = stable_seed("expert")
"""No trial has this seed, so the expert is never also a classifier under test."""


class QualitySettings(Settings):
    """Which models measure generated images. One that is unset makes its metric n/a."""

    protocol: Literal["conventional", "longtail"] = "conventional"
    """Whose split and pools are measured."""
    images: PositiveInt = 10_000
    """A seeded sample of each pool. Vendi depends on its size, so all get the smallest pool's."""
    dreamsim: Path | None = None
    """The folder for DreamSim's weights, which are fetched from its authors' GitHub."""
    vendi: EncoderSettings | None = None
    clip: EncoderSettings | None = None
    expert: EncoderSettings | None = None
    """A timm classifier that knows the dataset's classes. None trains one on the real images."""


class Ablation(Study[QualitySettings]):
    name = "ablation"
    title = "Ablations"
    summary = "Image quality and top-1, by default of SCA without each part (Table 6)"
    table = "quality"
    columns: tuple[str, ...] = (*POOL_METRICS, "top1")
    default_methods: tuple[str, ...] = (
        *("sca-ce", "sca-sd15", "sca-no-lora", "sca-mlp", "sca-zero-null", "sca"),
    )

    def choose_backbones(
        self, names: Sequence[str], config: Config, protocol: Protocol[Any]
    ) -> tuple[list[str], Config]:
        return super().choose_backbones(names, _with_expert(config), protocol)

    def trials(self, run: RunSpec, plans: Sequence[SeedPlan]) -> tuple[list[Trial], Config]:
        trials, config = self._unmeasured_trials(run, plans), run.config
        settings, plan_of = self.settings(config), {plan.seed: plan for plan in plans}
        sizes = [trial.pool.image_count for trial in trials if trial.pool]
        settings = settings.changed(images=min([settings.images, *sizes]))
        reasons = unavailable(settings, fetch=not run.execution.dry_run)
        measured = [_measured(trial, plan_of[trial.seed], settings, reasons) for trial in trials]
        return measured, config.changed(quality=settings)

    def _unmeasured_trials(self, run: RunSpec, plans: Sequence[SeedPlan]) -> list[Trial]:
        return super().trials(run, plans)[0]

    def notes(self, run: RunSpec, train: ImageSet, test: TestSet) -> Iterator[str]:
        settings = self.settings(run.config)
        trained = f"{run.config.backbone}, trained on the whole training split"
        models = {
            "Vendi's features": settings.vendi and settings.vendi.model,
            "CLIP-T": settings.clip and settings.clip.model,
            "Expert": settings.expert.model if settings.expert else trained,
        }
        named = "".join(f" {role}: {model}." for role, model in models.items() if model)
        yield f"Measured on {settings.images:,} images of each pool, before any filter.{named}"


class Quality(Ablation):
    name = "quality"
    title = "Image quality"
    summary = "Fidelity and diversity of the unfiltered pools (Tables 5, 11 and 12)"
    columns, always, default_methods = POOL_METRICS, ("copies",), ()

    def refusal(self, entry: Entry) -> str | None:
        if entry.kind != "synthesizer":
            return "it makes no images. The suite's `copies` row has the real ones"
        return None

    def choose_backbones(
        self, names: Sequence[str], config: Config, protocol: Protocol[Any]
    ) -> tuple[list[str], Config]:
        return [], _with_expert(config)

    def headline_for(self, protocol: Protocol[Any], test: TestSet) -> str:
        return "gen_top1"

    def _unmeasured_trials(self, run: RunSpec, plans: Sequence[SeedPlan]) -> list[Trial]:
        pools = {method: run.config.pool_for(method) for method in run.methods}
        return [plan.trial_of_pool(method, pools[method]) for plan in plans for method in pools]


def _with_expert(config: Config) -> Config:
    """The expert is the default backbone, whichever ones are under test."""
    expert = choose_backbones([config.backbone], config.backbones, frozen=False)
    return config.changed(backbone=next(iter(expert)), backbones=config.backbones | expert)


def unavailable(settings: QualitySettings, fetch: bool) -> dict[str, str]:
    """The metrics whose model is unset or cannot be found, each with the reason.

    DreamSim is downloaded only if `fetch` is true.
    """
    reasons: dict[str, str] = {}
    metrics_of = {"vendi": ["vendi"], "clip": ["clip_t"], "expert": ["gen_top1", "gen_top5"]}
    for name, metrics in metrics_of.items():
        if (model := getattr(settings, name)) and (problem := locate_model(model).problem):
            reasons |= dict.fromkeys(metrics, f"could not get {model.model}: {problem}")
        elif not model and name != "expert":
            reasons |= dict.fromkeys(metrics, f"quality.{name} is not set")
    if not settings.dreamsim:
        reasons["dreamsim"] = "quality.dreamsim, the folder for its weights, is not set"
    elif fetch:
        from benchmarks.stages.dreamsim import READY, load_dreamsim  # It imports torch.

        try:
            if not (settings.dreamsim.expanduser() / READY).exists():
                load_dreamsim(settings.dreamsim.expanduser())
        except Exception as error:  # Its downloads and its code may raise anything.
            reasons["dreamsim"] = f"could not get its weights ({type(error).__name__}: {error})"
    return reasons


def _measured(
    trial: Trial, plan: SeedPlan, settings: QualitySettings, reasons: Mapping[str, str]
) -> Trial:
    """The trial, ending in a stage that adds its pool's measures to its scores."""
    if not trial.pool:
        return trial
    method, who, classes = trial.method, trial.method.title, plan.train.classes
    sampling = specs.SamplePool(pool=trial.pool, images=settings.images, seed=plan.seed)
    sample, measures = plan.add(sampling, who, "sample"), dict[str, StageSpec]()
    if settings.dreamsim and "dreamsim" not in reasons:
        weights = settings.dreamsim.expanduser().resolve()
        measures["DreamSim"] = specs.DreamSim(sample=sample, train=plan.train, weights=weights)
    if settings.vendi and "vendi" not in reasons:
        measures["Vendi"] = specs.Vendi(sample=sample, model=settings.vendi)
    if settings.clip and "clip_t" not in reasons:
        measures["CLIP-T"] = specs.ClipT(sample=sample, model=settings.clip, classes=classes)
    if not settings.expert:
        measures["expert"] = _trained_expert(plan, sample)
    elif "gen_top1" not in reasons:
        expert = settings.expert
        measures["expert"] = specs.PublishedExpert(sample=sample, model=expert, classes=classes)
    if judge := plan.dataset.judge:
        measures["judge"] = specs.JudgePool(
            judge=judge, pools=[sample], metrics=("traits", "habitat")
        )
    if judge and method.renders:
        fitted, birds = plan.fitted(method), draw_split("probe", 4)
        measures["concepts"] = specs.ProbeConcepts(
            **plan.synthesizer(method), fitted=fitted, birds=birds
        )
    stages = [plan.add(spec, who, name) for name, spec in measures.items()]
    gathering = specs.Gather(scores=trial.scores, measures=stages, unavailable=reasons)
    return replace(trial, measures=plan.add(gathering, who, "measures"))


def _trained_expert(plan: SeedPlan, sample: Stage) -> specs.TrainedExpert:
    """The profile's classifier, trained end to end on the whole training split."""
    settings = plan.config.backbones[plan.config.backbone].changed(frozen=False)
    config = plan.config.changed(backbones={"expert": settings})
    whole = SeedPlan(plan.graph, config, plan.dataset, Conventional(), EXPERT_SEED)
    whole.test, vanilla = plan.test, replace(registry.method("vanilla"), title="Expert")
    expert = lay_out_trial(whole, TrialSpec(vanilla, "expert"))
    assert expert.classifier and expert.scores
    learner = MethodRef(CLASSIFIER, settings)
    return specs.TrainedExpert(
        sample=sample, learner=learner, classifier=expert.classifier, scores=expert.scores
    )
