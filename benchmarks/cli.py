"""The command line. Each command imports its work late, so that help and errors come at once."""

import sys
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated, cast

import typer
from rich.console import Console
from typer import Argument, Option

from methods.errors import InputError, choose

app = typer.Typer(
    help="Benchmark generative data augmentation: SCA and its peers, under one protocol.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
# Without markup, so that names and paths print as they are.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)

Methods = Annotated[str, Option(metavar="A,B", help="Methods, by the names that `list` gives.")]
Seeds = Annotated[str, Option(metavar="0,1,2", help="Each seed has its own split and training.")]
Profile = Annotated[
    str | None, Option(help="Models and budgets. [default: mini for the aviary; else gpu or cpu]")
]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting; repeatable.")
]
ConfigFile = Annotated[Path | None, Option("--config", help="A TOML file of settings.")]
Out = Annotated[Path, Option(help="Where records, tables, sheets and MLflow's store go.")]
Cache = Annotated[Path | None, Option(help="Where stages' outputs go. [default: OUT/cache]")]
DryRun = Annotated[
    bool, Option("--dry-run", help="Show the plan with its time and disk, and stop.")
]


@app.command()
def run(
    suite: Annotated[str, Option(help="The protocol: longtail.")],
    methods: Methods,
    dataset: Annotated[str, Option(help="aviary or flowers102.")] = "aviary",
    data_root: Annotated[Path, Option(help="The folder that holds the dataset's.")] = Path("data"),
    profile: Profile = None,
    backbone: Annotated[
        str | None, Option(metavar="A,B", help="Classifiers. [default: the profile's]")
    ] = None,
    seeds: Seeds = "0,1,2",
    rebalance: Annotated[
        str | None, Option(metavar="lws,crt", help="Second stages, each added to every method.")
    ] = None,
    assignments: Assignments = None,
    file: ConfigFile = None,
    out: Out = Path("runs"),
    cache: Cache = None,
    dry_run: DryRun = False,
) -> None:
    """Run a suite and print its table. Vanilla is always included."""
    from benchmarks.commands.options import SUITES, Setup, split, writable
    from benchmarks.datasets.catalogue import find_dataset
    from methods import registry

    suite = choose("suite", suite, SUITES)
    setup = Setup.check(
        methods=["vanilla", *split(methods)],
        dataset=find_dataset(dataset),
        profile=profile,
        seeds=seeds,
        file=file,
        assignments=assignments or [],
    )
    rebalancers = dict.fromkeys(map(registry.rebalancer, split(rebalance)))
    named = split(backbone) or [setup.config.backbone]
    backbones = dict.fromkeys(choose("backbone", name, setup.config.backbones) for name in named)
    out = writable(out)

    from benchmarks.commands.run import SuiteRun

    suite_run = SuiteRun(
        setup,
        suite=suite,
        backbones=list(backbones),
        rebalancers=list(rebalancers),
        data_root=data_root,
        out=out,
        cache=writable(cache or out / "cache"),
        console=console,
    )
    suite_run.show_plan()
    if dry_run:
        suite_run.preflight.show_estimate(console)
    elif not suite_run.run():
        raise typer.Exit(1)


@app.command()
def augment(
    folder: Annotated[Path, Argument(help="Photos, in a folder for each class.")],
    out: Annotated[Path, Option(help="A new folder for the images.")],
    method: Annotated[
        str, Option("--method", "--methods", help="A method that makes images.")
    ] = "sca",
    meta_class: Annotated[
        str | None, Option(help='What all the classes are, such as "flower". [default: object]')
    ] = None,
    preview: Annotated[
        bool, Option("--preview", help="Only a sheet, after a short training on a few classes.")
    ] = False,
    save_model: Annotated[Path | None, Option(help="A new folder for the fitted model.")] = None,
    profile: Profile = None,
    seed: Annotated[int, Option(min=0)] = 0,
    assignments: Assignments = None,
    file: ConfigFile = None,
    cache: Annotated[Path, Option(help="Where stages' outputs go.")] = Path("runs/cache"),
    dry_run: DryRun = False,
) -> None:
    """Make new images of your own photos' classes."""
    from benchmarks.commands.options import Setup, apart, unused, writable

    named = [("meta_class", meta_class)] if meta_class else []
    setup = Setup.for_photos(method, profile, seed, file, [*(assignments or []), *named])
    if preview and save_model:
        raise InputError(
            "A preview's model is barely trained. Leave out --save-model or --preview."
        )
    apart(folder, out, cache, *filter(None, [save_model]))
    out, save_model = unused(out), save_model and unused(save_model)

    from benchmarks.commands.augment import Augmentation

    job = Augmentation(setup, folder, writable(cache), preview, console)
    job.show_plan()
    if dry_run:
        job.preflight.show_estimate(console)
    elif not job.run():
        raise typer.Exit(1)
    elif preview:
        job.write_preview(out)
    else:
        job.write_images(out)
        if save_model:
            job.write_model(save_model)


@app.command()
def fidelity(
    methods: Methods = "sca",
    profile: Profile = None,
    seeds: Seeds = "0,1,2",
    assignments: Assignments = None,
    file: ConfigFile = None,
    out: Out = Path("runs"),
    cache: Cache = None,
) -> None:
    """Judge generated aviary birds: right species, right habitat?"""
    from benchmarks.commands.options import Setup, split, writable
    from benchmarks.datasets.catalogue import DATASETS

    setup = Setup.check(
        methods=split(methods),
        dataset=DATASETS["aviary"],
        profile=profile,
        seeds=seeds,
        file=file,
        assignments=assignments or [],
    )
    setup.only_synthesizers()

    from benchmarks.commands.fidelity import measure_fidelity

    if not measure_fidelity(setup, writable(cache or out / "cache"), console):
        raise typer.Exit(1)


@app.command("list")
def list_everything() -> None:
    """Show the suites, methods, datasets, profiles and backbones."""
    from benchmarks.commands.listing import show_everything

    show_everything(console)


@app.command()
def ui(
    out: Annotated[Path, Argument(help="A folder that `run` wrote.")] = Path("runs"),
    port: Annotated[int, Option(min=1, max=65535)] = 5000,
) -> None:
    """Open MLflow's UI on 127.0.0.1."""
    from benchmarks.commands.ui import serve

    serve(out, port)


@app.command()
def pretrain(
    out: Annotated[Path, Option(help="Where the models go.")] = Path("runs/miniatures"),
    cache: Cache = None,
    budget: Annotated[float, Option(min=1e-6, help="Multiplies every part's steps.")] = 1.0,
) -> None:
    """Rebuild the miniature SDXL, the miniature CLIP and the aviary's judge."""
    from benchmarks.commands.options import writable
    from benchmarks.commands.pretrain import pretrain

    out = writable(out)
    if not pretrain(out, writable(cache or out / "cache"), budget, console):
        raise typer.Exit(1)


def main() -> None:
    # A terminal that lacks a letter of a name must not end a long run.
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="replace")
    try:
        app()
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
