"""`export`: a trial's classifier as a folder that stands alone."""

from pathlib import Path
from typing import Annotated

from typer import Option

from benchmarks.api.export import find_record, find_trained, fit_on_all_photos, write_export
from benchmarks.api.folders import refuse_inside, unused, writable
from benchmarks.cli import options
from benchmarks.cli.options import console
from benchmarks.stages.metrics import find_metric

Narrowing = Annotated[str | None, Option(help="Needed only where OUT has several.")]


def export(
    method: Annotated[str, Option("--method", "--methods", help="As `run` was given it.")],
    to: Annotated[Path, Option(help="A new folder for the classifier.")],
    out: options.Results = options.DEFAULT_OUT,
    rebalance: Annotated[str | None, Option(help="With this second stage, such as crt.")] = None,
    seed: Annotated[int | None, Option(min=0, help="[default: the first]")] = None,
    all_photos: Annotated[
        bool, Option("--all-photos", help="Fit once more, on the test photos too.")
    ] = False,
    backbone: Narrowing = None,
    suite: Narrowing = None,
    dataset: Narrowing = None,
    profile: Narrowing = None,
    cache: options.Cache = None,
) -> None:
    """Write a trial's classifier, with its classes, preprocessing and measured accuracy."""
    out = out.expanduser()
    cache = (cache or out / "cache").expanduser().resolve()
    wanted = {"suite": suite, "dataset": dataset, "profile": profile, "backbone": backbone}
    record = find_record(out, method, seed, rebalance=rebalance, **wanted)
    if source := record.provenance.get("source"):
        refuse_inside(Path(source), to, cache)
    folder = unused(to)
    if all_photos:
        trained = fit_on_all_photos(record, method, writable(cache), console)
    else:
        trained = find_trained(record, cache)
    write_export(record, trained, cache, folder, is_measured=not all_photos)
    score = f"{find_metric(record.headline).title} {record.metrics[record.headline]:.1f}"
    score += f" on {sum(record.classes['tested']):,} {record.score_on} images"
    console.print(f"Classifier: {to} ({record.title} on {record.backbone}, seed {record.seed})")
    if all_photos:
        score = f"no photo is left to test it on. Its trial had {score}"
    console.print(f"Measured:   {score}.")
