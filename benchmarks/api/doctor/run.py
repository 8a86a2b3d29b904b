"""Runs each check on the real models, and keeps what it finds and draws."""

import shutil
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from PIL import Image
from rich.console import Console

from benchmarks.api.doctor.checks import Check, checks_for, shortened, small_dataset
from benchmarks.api.doctor.findings import Finding
from benchmarks.api.doctor.timing import run_timed
from benchmarks.api.preflight import download_models, models_of, refuse_missing_models
from benchmarks.datasets.aviary import AVIARY
from benchmarks.engine.graph import Graph, Stage, Targets
from benchmarks.reporting.rates import Rate
from benchmarks.stages import specs
from benchmarks.stages.stock_check import draw, draw_both
from benchmarks.suites.config import Assignment, load_config
from benchmarks.suites.plan import plan_suite
from benchmarks.suites.quality import Quality, unavailable
from benchmarks.suites.registry import SUITES
from benchmarks.suites.run_spec import Execution, RunSpec
from methods.data.pools import read_pool
from methods.errors import InputError, choose
from methods.settings import GeneratorSettings, Sampling
from methods.workspace import Workspace, working_in

FULL_SAMPLER = "gpu"
"""The profile whose images a distilled sampler's are shown beside."""
SHOWN = 2


class Doctor:
    def __init__(
        self,
        profile: str,
        file: Path | None,
        assignments: Sequence[Assignment],
        cache: Path,
        console: Console,
    ) -> None:
        self.profile, self.file, self.assignments = profile, file, assignments
        self.config = load_config(profile, AVIARY, SUITES["conventional"], file, assignments)
        self.machine = Execution(in_process=True).machine(self.config, cache)
        self.cache, self.console = cache, console
        self.findings: list[Finding] = []
        self.rates: list[Rate] = []
        self.pictures: dict[str, list[Image.Image]] = {}
        self.models: dict[str, str] = {}
        """Each model's revision, by its name."""
        self._compared: set[str] = set()

    def checks(self, only: Sequence[str], skip: Sequence[str]) -> list[Check]:
        every = {check.name: check for check in checks_for(self.config)}
        wanted, unwanted = ({choose("check", n, every) for n in names} for names in (only, skip))
        return [every[name] for name in every if name in (wanted or every) and name not in unwanted]

    def run(self, checks: Sequence[Check]) -> None:
        """No failure stops the checks after it."""
        with tempfile.TemporaryDirectory(prefix=".doctor-", dir=self.cache) as scratch:
            graph = Graph(Path(scratch), self.machine)
            for check in checks:
                self.findings.append(finding := self._run(check, graph))
                outcome = f"FAILED. {finding.problem}" if finding.problem else "ok"
                self.console.print(f"{check.name}: {outcome}", style=finding.problem and "red")

    def _run(self, check: Check, graph: Graph) -> Finding:
        finding, where, started = Finding(check.name), "Finding its models", time.monotonic()
        try:
            stages = self._plan(check, graph)
            started = time.monotonic()  # Downloads are no part of it.
            for stage in stages:
                where = f"{stage.label.partition(' · seed')[0]} ({', '.join(stage.models)})"
                self._run_stage(stage, finding)
                if isinstance(stage.spec, specs.Render) and stage.spec.generator:
                    where = f"Comparing with stock diffusers ({', '.join(stage.models)})"
                    self._look_at(stage, stage.spec, finding)
        except Exception as error:
            finding.fail(error, where.removesuffix(" ()"))
        finding.seconds = time.monotonic() - started
        return finding

    def _plan(self, check: Check, graph: Graph) -> list[Stage]:
        run = RunSpec.check(
            suite=SUITES[check.suite],
            methods=[check.method],
            backbones=[check.backbone] if check.backbone else [],
            dataset=AVIARY,
            profile=self.profile,
            seeds=[0],
            file=self.file,
            assignments=self.assignments,
        )
        run = replace(run, config=shortened(run.config, run.methods[0]))
        if isinstance(run.suite, Quality):
            self._refuse_unavailable(run)
        (trial,) = plan_suite(run, small_dataset(), graph).trials
        targets = Targets([trial.pool if trial.pool and check.measures_pool_only else trial.result])
        models = models_of(targets.lineage, graph)
        refuse_missing_models(run, models)
        download_models(models, self.console)
        self.models |= {settings.model: model.revision for settings, model in models.items()}
        return targets.missing()

    @staticmethod
    def _refuse_unavailable(run: RunSpec) -> None:
        """A run would go on without these metrics, which is what a user should hear of now."""
        reasons = unavailable(run.suite.settings(run.config), fetch=True)
        if failed := [f"{m}: {why}" for m, why in reasons.items() if "not set" not in why]:
            raise InputError(
                f"{'; '.join(failed)}. Tables 5, 6, 11 and 12 would show n/a there. Check the "
                "network, or name local copies in the `quality` settings."
            )

    def _run_stage(self, stage: Stage, finding: Finding) -> None:
        try:
            timed = run_timed(stage)
        except Exception:
            shutil.rmtree(stage.folder, ignore_errors=True)  # Another check may share the stage.
            raise
        self.rates += timed.rates
        finding.peak_bytes = max(finding.peak_bytes, timed.peak_bytes)
        finding.facts += timed.warnings

    def _look_at(self, stage: Stage, spec: specs.Render, finding: Finding) -> None:
        generator, sampling = spec.generator, spec.sampling
        assert generator and sampling
        made = [image.picture.open() for image in read_pool(stage.folder)[:SHOWN]]
        self.pictures[f"{stage.owner}, barely trained"] = made
        setup = repr((generator.model, sampling.solver, sampling.models))
        if generator.library == "diffusers" and setup not in self._compared:
            self._compared.add(setup)
            with working_in(Workspace(precision=self.machine.precision, models=stage.job.models)):
                self._compare(generator, sampling, finding)

    def _compare(self, generator: GeneratorSettings, sampling: Sampling, finding: Finding) -> None:
        name, drawings = Path(generator.model).name, draw_both(generator, sampling)
        name += f", {sampling.solver} solver"
        self.pictures[f"{name}: ours, in few steps"] = drawings.ours
        self.pictures[f"{name}: stock diffusers, the same"] = drawings.stock
        self.pictures[f"{name}: {sampling.steps} steps"] = draw(generator, sampling)
        if sampling.models:
            full = load_config(FULL_SAMPLER, AVIARY, SUITES["conventional"]).sampling
            self.pictures[f"{name}: the full sampler, {full.steps} steps"] = draw(generator, full)
        fact = (
            f"our sampler differs from stock diffusers by {drawings.difference:.2f} grey levels on "
            f"{name}, and may by {drawings.limit:.2f}."
        )
        if drawings.difference > drawings.limit:
            raise InputError(
                f"{fact} Look at the sheet, and try --set precision=float32. If they still "
                "differ, do not use this generator, and attach this report to a bug."
            )
        finding.facts.append(fact)
