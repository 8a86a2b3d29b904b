"""Writes a trial's classifier as a folder that stands alone."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from rich.console import Console

from benchmarks.api.classifier_card import CARD, ClassifierCard, Measured, Preprocessing
from benchmarks.api.preflight import Preflight
from benchmarks.api.recorded_run import dataset_of, run_of
from benchmarks.datasets.dataset import joined
from benchmarks.engine.contents import Contents
from benchmarks.engine.execute import execute
from benchmarks.engine.failures import StoppedError
from benchmarks.engine.graph import Stage, Targets
from benchmarks.engine.manifest import intact_manifest
from benchmarks.engine.models import Models, fetch
from benchmarks.engine.spec import Output
from benchmarks.files import new_folder, write_text
from benchmarks.reporting.experiments import experiments
from benchmarks.reporting.records import Record, read_records
from benchmarks.stages import specs
from benchmarks.stages.model_settings import ClassifierSettings
from benchmarks.suites.registry import SUITES
from benchmarks.suites.run_spec import Execution
from benchmarks.suites.trial import SeedPlan, lay_out_trial
from methods import registry
from methods.errors import InputError, choose, few, plain
from methods.workspace import Workspace, working_in

TRAININGS = ("train", "train-frozen")
"""The kinds of stage that make a classifier."""


class Trained(NamedTuple):
    classifier: Output
    last_layer: Output
    """The classifier's output again, or a re-balancer's."""


def find_record(out: Path, method: str, seed: int | None, **wanted: str | None) -> Record:
    """The latest record of `method` that has the `wanted` fields, and by default its first seed.

    It is never the seed that scored best, since that would choose by the test.
    """
    rows = [row for experiment in experiments(read_records(out)) for row in experiment.rows]
    names = {row.first.method for row in rows}
    is_recorded = plain(method) in map(plain, names)
    wanted["method"] = method if is_recorded else registry.method(method).name
    if not wanted.get("rebalance"):
        rows = [row for row in rows if not row.first.rebalance] or rows
    for field, value in wanted.items():
        present = sorted({getattr(row.first, field) or "none" for row in rows})
        if value and plain(value) not in map(plain, present):
            raise InputError(
                f"{out} has no such trial with {field} '{value}', only {few(present)}."
            )
        if value:
            rows = [r for r in rows if getattr(r.first, field) == choose(field, value, present)]
    for field in wanted:
        if len(present := sorted({getattr(row.first, field) or "" for row in rows})) > 1:
            raise InputError(f"{out} has several such trials. Add --{field}: {few(present)}.")
    row = min(rows, key=lambda row: row.age)
    finished = {number: record for number, record in row.records.items() if not record.error}
    if not finished or (seed is not None and seed not in finished):
        raise InputError(
            f"Of {row.title}, these seeds finished: {few(map(str, finished)) or 'none'}."
        )
    record = finished[min(finished) if seed is None else seed]
    if "classifier" not in record.settings or not record.outcomes:
        raise InputError(
            f"{row.title} trains none of the profile's backbones, so it has no export."
        )
    return record


def find_trained(record: Record, cache: Path) -> Trained:
    """Follows the record's scores back through the cache, to the very weights that earned them."""
    found: dict[str, Output] = {}
    known = record.provenance
    waiting = [(key, known.get("output")) for key in known.get("outputs", [])[-1:]]
    while waiting:
        key, version = waiting.pop()
        for folder in cache.glob(f"*/{key}"):
            kind = "train" if folder.parent.name in TRAININGS else folder.parent.name
            if kind in ("gather", "evaluate", "rebalance", "train"):
                manifest = intact_manifest(folder)
                if manifest and manifest.version == version:
                    found[kind] = Output(folder, 0)
                    waiting += manifest.inputs.items()
    last = "rebalance" if record.rebalance else "train"
    if not found.keys() >= {"train", last}:
        raise InputError(
            f"{cache} does not hold the weights that {record.name} was scored with. Give the run's "
            "--cache, or run its command again."
        )
    return Trained(found["train"], found[last])


def fit_on_all_photos(record: Record, method: str, cache: Path, console: Console) -> Trained:
    """Trains as the record says, on the training, validation and test photos together."""
    if not record.provenance.get("source"):
        raise InputError("--all-photos is for your own data. Leave it out.")
    execution = Execution(in_process=True)
    run = run_of(record, SUITES["conventional"], method, dataset_of(record), execution)
    dataset, graph = run.open(Path(), cache)
    parts = [
        dataset.train,
        dataset.test,
        *([dataset.validation.images] if dataset.validation else []),
    ]
    dataset = replace(dataset, train=joined(*parts), folds=())
    if [category.title for category in dataset.train.classes] != record.classes["name"]:
        raise InputError("The classes have changed since that trial. Run its command again.")
    plan = SeedPlan(graph, run.config.changed(score_on="test"), dataset, run.protocol, record.seed)
    trial = lay_out_trial(plan, list(run.grid())[-1])
    assert trial.classifier and trial.scores and isinstance(trial.scores.spec, specs.Evaluate)
    last_layer = trial.scores.spec.head
    assert isinstance(last_layer, Stage)
    console.print(f"Fitting {record.title} on all {len(dataset.train):,} photos.")
    targets = Targets([trial.classifier, last_layer])
    Preflight(run, graph, targets, console).get_ready()
    if execute(targets, graph, console):
        raise StoppedError("The fit failed, so nothing was exported.")
    return Trained(trial.classifier, last_layer)


def write_export(
    record: Record, trained: Trained, cache: Path, folder: Path, is_measured: bool
) -> None:
    settings = ClassifierSettings.model_validate(record.settings["classifier"])
    models = _base_of(record, settings, cache)
    from benchmarks.stages.portable import write_classifier  # It imports torch.

    with new_folder(folder) as draft, working_in(Workspace(precision="float32", models=models)):
        backbone = write_classifier(settings, trained.classifier, trained.last_layer, draft)
        mean, std = (
            [round(v, 8) for v in t.flatten().tolist()] for t in (backbone.mean, backbone.std)
        )
        trial = {"id", "suite", "dataset", "profile", "method", "backbone", "rebalance", "seed"}
        card = ClassifierCard(
            classes=record.classes["name"],
            library=settings.encoder.library,
            base_model=Path(settings.encoder.model).name,
            frozen=bool(settings.frozen),
            hidden_width=settings.mlp_width,
            precision=record.provenance.get("precision", "float32"),
            preprocessing=Preprocessing(size=settings.encoder.size, mean=mean, std=std),
            measured=Measured(
                of_these_weights=is_measured,
                metrics=record.metrics,
                per_class=record.classes["top1"],
                images=sum(record.classes["tested"]),
                scored_on=record.score_on,
                trial=record.model_dump(include=trial),
            ),
        )
        write_text(draft / CARD, card.model_dump_json(indent=1) + "\n")


def _base_of(record: Record, settings: ClassifierSettings, cache: Path) -> Mapping[str, Path]:
    """The folder of the pre-trained backbone, which must be as it was in the trial."""
    encoder = settings.encoder
    if not encoder.pretrained:
        return {}
    name, digest = encoder.model, record.provenance.get("weights", {}).get(encoder.model)
    if (revision := record.provenance["models"].get(name)) != digest:  # It is a commit on the hub.
        encoder = encoder.changed(revision=revision)
    if (model := Models(Contents(cache)).find(encoder)).problem:
        raise InputError(f"Could not find the backbone '{name}': {model.problem}.")
    if digest and model.digest != digest:
        raise InputError(f"The backbone '{name}' has changed since that trial. Run it again.")
    fetch(encoder, model)
    return {name: model.folder}
