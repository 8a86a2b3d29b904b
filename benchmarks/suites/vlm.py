"""Few-shot classification as multiple-choice questions to a vision-language model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchmarks.datasets.dataset import TestSet
from benchmarks.stages import specs
from benchmarks.suites.fewshot import FewShot
from benchmarks.suites.settings import Config
from benchmarks.suites.suite import Protocol
from benchmarks.suites.trial import SeedPlan, Trial, TrialSpec
from methods.data.images import ImageSet
from methods.entry import ZERO_SHOT, Entry
from methods.errors import InputError
from methods.settings import ComputeCost

if TYPE_CHECKING:
    from benchmarks.suites.run_spec import RunSpec

REFUSALS = {
    "mixer": "a question has one right answer, and a mixed image has none",
    "learner": "it brings its own model",
    "rebalancer": "a language model has no last layer of classes",
}


class VisionLanguage(FewShot):
    name = "vlm"
    title = "Multiple-choice accuracy (%)"
    summary = "Ten images a class; questions to a vision-language model (Table 10)"
    columns = ("top1", "unreadable")
    always = (ZERO_SHOT, "vanilla")
    recorded_tables = ("fewshot", "vlm", "meta_class", "meta_classes")

    def refusal(self, entry: Entry) -> str | None:
        if entry.kind == "mixer" and "mix" not in entry.hooks and entry.name not in self.always:
            return "it changes how a classifier trains, and here there is none"
        return None if entry.name in self.always else REFUSALS.get(entry.kind)

    def choose_backbones(
        self, names: Sequence[str], config: Config, protocol: Protocol[Any]
    ) -> tuple[list[str], Config]:
        if names or not config.vlm.model:
            raise InputError(
                "The vlm suite takes no --backbone, and needs Qwen2.5-VL. Use --profile gpu or "
                "paper, or --set vlm.model.model=NAME."
            )
        return [Path(config.vlm.model.model).name], config

    def trial(self, plan: SeedPlan, spec: TrialSpec) -> Trial:
        method, settings, seed = spec.method, plan.config.vlm, plan.seed
        trial = plan.trial_of_pool(method, spec.pool)
        tuned = None
        if method.name != ZERO_SHOT:
            tuning = specs.TuneVlm(
                settings=settings, train=plan.train, pool=trial.pool, mixing=trial.mixing, seed=seed
            )
            tuned = plan.add(tuning, method.title, "tuning")
        test, groups = plan.test.images, plan.class_groups
        questions = specs.QuestionVlm(
            settings=settings, tuned=tuned, test=test, class_groups=groups, seed=seed
        )
        scores = plan.add(questions, method.title, "questions")
        return replace(trial, backbone=spec.backbone, classifier=tuned, scores=scores)

    def training_costs(
        self, config: Config, spec: TrialSpec, train: ImageSet, pool: int
    ) -> list[ComputeCost]:
        tuning = specs.TuneVlm(
            settings=config.vlm, train=train, pool=None, mixing=specs.Mixing(), seed=0
        )
        return [] if spec.method.name == ZERO_SHOT else tuning.compute_costs()

    def training_steps(self, config: Config, spec: TrialSpec, images: int) -> int:
        return 0 if spec.method.name == ZERO_SHOT else config.vlm.training.steps_for(images)

    def notes(self, run: RunSpec, train: ImageSet, test: TestSet) -> Iterator[str]:
        yield from super().notes(run, train, test)
        yield (
            f"Each question has {min(run.config.vlm.choices, len(train.classes))} choices. An "
            "unreadable answer counts as wrong. Only the vision encoder and its projector are "
            "tuned."
        )
