"""`augment`: new images for the user's photos."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from benchmarks.api.augment import AugmentRun, run_for_photos
from benchmarks.api.folders import augment_folders
from benchmarks.cli import options
from benchmarks.cli.options import console, exit_unless
from benchmarks.engine.reuse import Choices
from benchmarks.suites.run_spec import Execution


def augment(
    folder: Annotated[str, Argument(help="Class folders, a table of labels, or hf:OWNER/NAME.")],
    out: Annotated[Path, Option(help="A new folder for the images.")],
    method: Annotated[
        str, Option("--method", "--methods", help="A method that makes images.")
    ] = "sca",
    meta_class: options.MetaClass = None,
    preview: Annotated[
        bool, Option("--preview", help="Only a sheet, after a short training on a few classes.")
    ] = False,
    save_model: Annotated[Path | None, Option(help="A new folder for the fitted model.")] = None,
    profile: options.Profile = None,
    seed: Annotated[int, Option(min=0)] = 0,
    assignments: options.Assignments = None,
    file: options.ConfigFile = None,
    cache: Annotated[Path, Option(help="Where stages' outputs go.")] = Path("runs/cache"),
    cluster: options.Cluster = None,
    reuse: options.Reuse = "",
    redo: options.Redo = "",
    dry_run: options.DryRun = False,
    download_only: options.DownloadOnly = False,
) -> None:
    """Make new images of your own photos' classes."""
    given = options.given_settings(assignments, meta_class)
    execution = Execution(
        cluster, choices=Choices.parse(reuse, redo), dry_run=dry_run, download_only=download_only
    )
    run = run_for_photos(folder, method, profile, seed, file, given, execution)
    out, cache, save_model = augment_folders(Path(folder), out, cache, save_model, preview)
    exit_unless(AugmentRun(run, cache, preview, console).carry_out(out, save_model))
